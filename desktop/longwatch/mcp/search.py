"""Finding tools by keywords, ranked by BM25."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import Final

from longwatch.core.mcp_servers import ServerTool

_NAME_WEIGHT: Final = 3
_SATURATION: Final = 1.2
_LENGTH_WEIGHT: Final = 0.5
# Han and kana have no spaces between words, so each character counts as one.
_WORD: Final = re.compile(r"[\u3040-\u9fff]|[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z\u3040-\u9fff]+|\d+")
_ENDING: Final = re.compile(r"(?<=\w\w\w)(ies|ing|es|ed|e|y|(?<!s)s)$")


def ranked(query: str, tools: Sequence[tuple[str, ServerTool]]) -> list[tuple[str, ServerTool]]:
    """The tools, each with its server's name, that have any of the words. The best comes first."""
    documents = [_document(server, tool) for server, tool in tools]
    usual_length = sum(document.total() for document in documents) / max(len(documents), 1)
    scores = [0.0] * len(documents)
    for word in set(_words(query)):
        having = [index for index, document in enumerate(documents) if word in document]
        rarity = math.log(1 + (len(documents) - len(having) + 0.5) / (len(having) + 0.5))
        for index in having:
            count, length = documents[index][word], documents[index].total() / usual_length
            scores[index] += rarity * count / (count + _SATURATION * (1 + _LENGTH_WEIGHT * (length - 1)))
    order = sorted((index for index, score in enumerate(scores) if score), key=lambda index: -scores[index])
    return [tools[index] for index in order]


def _document(server: str, tool: ServerTool) -> Counter[str]:
    properties = tool.input_schema.get("properties")
    arguments = " ".join(properties) if isinstance(properties, dict) else ""
    return Counter(
        _words(f"{tool.name} {tool.title}") * _NAME_WEIGHT
        + _words(f"{server} {tool.description} {arguments}")
    )


def _words(text: str) -> list[str]:
    return [_ENDING.sub("", word.casefold()) for word in _WORD.findall(text)]
