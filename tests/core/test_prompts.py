import pytest

from longwatch.core.errors import UserError
from longwatch.core.prompts import Prompt, Question

QUESTIONS = (Question(id="1", text="Which?"), Question(id="2", text="Extras?", many=True))
PROMPT = Prompt(
    id="p", run="r", chat="c", kind="question", origin="", title="", questions=QUESTIONS, opened_at=0
)


def test_questions_are_answered_by_id_or_text_as_an_object_or_as_json():
    expected = {"1": "a", "2": ["b", "c"]}
    assert PROMPT.with_answer('{"Which?": "a", "2": ["b", "c"]}', "").answer == expected
    assert PROMPT.with_answer(expected, "").answer == expected


@pytest.mark.parametrize(
    "value", ["a", "[]", None, {"1": "a"}, {"1": "", "2": "b"}, {"1": ["a", "b"], "2": "c"}]
)
def test_an_answer_that_does_not_fit_is_refused(value):
    with pytest.raises(UserError, match="takes"):
        PROMPT.with_answer(value, "")
