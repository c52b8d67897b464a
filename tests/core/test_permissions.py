import subprocess
from dataclasses import replace
from pathlib import PurePosixPath as Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from longwatch.core.permissions import Access, Effect, Mode, Rule, Verdict, judge, narrow_rule
from longwatch.core.shell_parsing import plain_commands

FOLDER = Path("/code/shop")


def command(line):
    return Access("shell", Effect.ACT, command=line)


def file(path, effect=Effect.EDIT):
    return Access("write" if effect is Effect.EDIT else "read", effect, path=FOLDER / path)


def verdict(access, *rules, mode=Mode.ASK):
    return judge(access, mode, rules, FOLDER)


@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        ("read-only", "allow deny deny deny deny"),
        ("ask", "allow ask ask ask ask"),
        ("edits", "allow allow ask ask ask"),
        ("all", "allow allow allow ask ask"),
    ],
)
def test_each_mode_treats_reads_edits_commands_and_the_outside_as_documented(mode, expected):
    calls = [
        file("a", Effect.READ),
        file("a"),
        command("ls"),
        file("/etc/x", Effect.READ),
        file("/code/shop2/x"),
    ]
    assert [verdict(call, mode=Mode(mode)) for call in calls] == expected.split()


def test_deny_beats_ask_and_ask_beats_allow_in_any_order():
    allow, ask, deny = (Rule(action=action, tool="shell") for action in Verdict)
    assert verdict(command("ls"), allow) == "allow"
    assert verdict(command("ls"), allow, ask, mode=Mode.ALL) == verdict(command("ls"), ask, allow) == "ask"
    assert verdict(command("ls"), allow, ask, deny) == verdict(command("ls"), deny, ask, allow) == "deny"


def test_no_rule_allows_a_path_outside_the_folder_or_a_change_in_read_only_mode():
    anything = Rule(action="allow")
    assert verdict(file("/etc/passwd", Effect.READ), anything, mode=Mode.ALL) == "ask"
    assert verdict(file("a"), anything, mode=Mode.READ_ONLY) == "deny"


@pytest.mark.parametrize(
    "line",
    ["git status", " git  status -s ", "git 'status' 'a; b'", "git status 2>&1", "git status && git status"],
)
def test_a_rule_covers_its_command_with_further_arguments(line):
    assert verdict(command(line), Rule(action="allow", command="git status")) == "allow"


@pytest.mark.parametrize(
    "line",
    [
        "git status; rm -rf x",
        "git status && rm x",
        "git status | sh",
        "git status & rm x",
        "git status\nrm x",
        "git status $(rm x)",
        'git status "$(rm x)"',
        "git status `rm x`",
        "git status <(rm x)",
        "git status > ~/.bashrc",
        "git status >/dev/null/../x",
        "git status # '\nrm x\n'",
        "git status \\' ; rm x #'",
        "GIT_PAGER=evil git status",
        "git statusx",
        "./git status",
        "git",
    ],
)
def test_a_rule_covers_nothing_that_rides_along(line):
    assert verdict(command(line), Rule(action="allow", command="git status")) == "ask"


@pytest.mark.parametrize(
    "line",
    [
        "git push",
        "ls; git push -f",
        "echo $(git push)",
        "sudo /usr/bin/git -C x push",
        "sh -c 'git push'",
        'g"i"t push',
    ],
)
def test_a_deny_rule_finds_its_command_wherever_it_hides(line):
    assert verdict(command(line), Rule(action="deny", command="git push"), mode=Mode.ALL) == "deny"


def test_a_deny_rule_leaves_other_commands_alone():
    assert (
        verdict(command("git pull; echo push"), Rule(action="deny", command="git push"), mode=Mode.ALL)
        == "allow"
    )


@pytest.mark.parametrize(
    ("pattern", "covered", "other"),
    [
        (".env", "api/.env", "api/.envrc"),
        ("*.lock", "a/b.lock", "lock"),
        ("docs/", "docs/a/b.md", "src/a.md"),
        ("src/**/*.py", "src/a.py", "tests/a.py"),
        ("/code/shop/secret", "secret/key", "secrets"),
    ],
)
def test_path_rules(pattern, covered, other):
    rule = Rule(action="deny", path=pattern)
    assert (verdict(file(covered), rule), verdict(file(other), rule)) == ("deny", "ask")


def test_host_rules_match_whole_names():
    rule = Rule(action="allow", tool="fetch", host="*.Example.org")
    hosts = ["docs.example.org", "example.org.evil.test", "evilexample.org"]
    assert [verdict(Access("fetch", Effect.ACT, host=host), rule) for host in hosts] == [
        "allow",
        "ask",
        "ask",
    ]


@pytest.mark.parametrize(
    ("approved", "also", "not_this"),
    [
        (command("pytest tests/a.py -x"), command("pytest -q"), command("pytest; rm x")),
        (command("git status -s"), command("git status"), command("git push")),
        (command("rm build/x"), command("rm  build/x"), command("rm build/x ~")),
        (command("rm *"), command("rm *"), command("rm -rf")),
        (command("make > log"), command("make > log"), command("make > other")),
        (file("a[1].txt"), file("a[1].txt"), file("a1.txt")),
        (
            Access("git__git_log", Effect.ACT),
            Access("git__git_log", Effect.ACT),
            Access("git__git_add", Effect.ACT),
        ),
    ],
)
def test_always_saves_a_narrow_rule_for_this_folder(approved, also, not_this):
    rule, _ = narrow_rule(approved, FOLDER)
    assert [verdict(call, rule) for call in (approved, also, not_this)] == ["allow", "allow", "ask"]
    assert judge(approved, Mode.ASK, [rule], Path("/code")) == "ask"


@given(
    st.lists(st.sampled_from([*"ab '\"\\;&|$`()#<>\n\t={},!", "'a b'", '"a;b"', " "]), max_size=8).map(
        "".join
    )
)
def test_words_that_count_as_plain_are_the_words_that_the_shell_sees(tail):
    line = f"show {tail}"
    match plain_commands(line):
        case [words] if not line.rstrip().endswith(("|", "&", ";")) and "|" not in line and ";" not in line:
            script = f"show() {{ printf '%s\\0' show \"$@\"; }}\n{line}"
            seen = subprocess.run(["sh", "-c", script], capture_output=True, text=True, check=True).stdout
            assert seen.split("\0")[:-1] == words


@pytest.mark.parametrize(
    ("words", "caught", "spared"),
    [
        ("rm -rf", ["rm -fr x", "rm -r -f x", "rm x -vfR", "rm --force -r x"], ["rm -r x", "rm -f x; ls -r"]),
        ("git push --force", ["git push -uf"], ["git push --follow-tags", "git add -f a"]),
        ("find -delete", ["find . -delete"], ["find . -depth -type l -ls"]),
    ],
)
def test_a_deny_rule_finds_its_options_however_they_are_spelt(words, caught, spared):
    rule = Rule(action="deny", command=words)
    assert [line for line in caught + spared if verdict(command(line), rule) == "deny"] == caught


def test_a_host_rule_may_name_a_port():
    for written, host in [("LOCALHOST:8080", "localhost"), ("[::1]:8080", "::1"), ("http://a:8080/", "a")]:
        calls = [Access("fetch", Effect.ACT, host=host, port=port) for port in (8080, 80)]
        assert [verdict(call, Rule(action="deny", host=written)) for call in calls] == ["deny", "ask"]


def test_a_leading_slash_also_means_the_folder_but_only_to_restrict():
    assert verdict(file("private/a"), Rule(action="deny", path="/private")) == "deny"
    assert verdict(file("a/private"), Rule(action="deny", path="/private")) == "ask"
    assert verdict(file("private/a"), Rule(action="allow", path="/private")) == "ask"


def test_in_a_rule_that_allows_only_two_stars_cross_folders():
    for pattern, deep in [("docs/*.md", "ask"), ("docs/**/*.md", "allow"), ("docs/**.md", "allow")]:
        rule = Rule(action="allow", path=pattern)
        assert [verdict(file(path), rule) for path in ("docs/c.md", "docs/a/b/c.md")] == ["allow", deep]


def always(*lines):
    return [narrow_rule(command(line), FOLDER)[0] for line in lines]


OTHER_THINGS = {
    "git diff": "--output=x; --outp x; --ext-diff; --no-index; /etc/hosts a; ../a b; *; -U --output=x",
    "git commit": "--amend; -n -m x; -anm x; --no-verify; -F /etc/hosts; -m x --author=y; -m *",
    "git add": "-f .env; -Af; --chmod=+x a; ~/a; .*/a",
    "pytest": "--basetemp=/x; -p evil; -c /x; -o a=b; /tmp/a.py; @more; --pdb; -k -p x; -k a* /x",
    "npm test": "--prefix /x; --prefix=x; -C x; --script-shell=x; -g; -- --outputFile=x; -- -u",
    "cargo test": "--config x; --manifest-path x; -Zx; --target-dir=x",
    "go build": "-o x; -toolexec=x; -ldflags=x; -vx; -C x",
    "ruff check": "--fix; --config x; --add-noqa",
    "mypy": "--install-types; --python-executable x",
    ".venv/bin/pytest": "-p evil; --cov-report=html:/x; --cov-report xml:a.py",
    "uv run pytest": "--basetemp=a; @{u}",
    "make test": "clean; CC=x; -f other; -C /x; -j4 install; -j install; --eval=x",
}
THE_SAME_THING = {
    "git diff": "--stat HEAD~2 -- src/*.py; -U5 -w main..next; /code/shop/a; -- '*.py'; @{u}; @~1 -- *.py",
    "git commit": "-am '/etc is not read'; -m '- one' -m two; --message=x",
    "git add": "-A; .; .gitignore",
    "pytest": "-xvs 'tests/a.py::b[c]'; -k 'a or b' --tb=short -ra",
    "npm test": "-- -t 'a b' --runInBand src/a.test.js; -- --watch=false",
    "cargo test": "-p core -- --nocapture",
    "go build": "-v -tags x ./...",
    "ruff check": "--select E .",
    "mypy": "--strict src",
    ".venv/bin/pytest": "-x; -s --maxfail=1 -W error; -p no:randomly; --cov-report term-missing",
    "uv run pytest": "-x; --log-cli-level=INFO --runxfail",
    "make test": "-j4; -j 4 -k; V=1",
}


@pytest.mark.parametrize("routine", OTHER_THINGS)
def test_always_for_a_routine_command_covers_only_what_leaves_it_routine(routine):
    other, same = (
        [f"{routine} {more}" for more in table[routine].split("; ")]
        for table in (OTHER_THINGS, THE_SAME_THING)
    )
    assert [line for line in other + same if verdict(command(line), *always(routine)) == "allow"] == same
    for line in other:
        assert (always(line)[0].exact, verdict(command(line), *always(line))) == (True, "allow")


@pytest.mark.parametrize(
    ("approved", "other"),
    [
        (["rm '*'"], "rm *"),
        (["rm *"], "rm '*'"),
        (["rm -r '~'"], "rm -r ~"),
        (["rm 'a?'*"], "rm a?*"),
        (["echo '$(x)'"], 'echo "$(x)"'),
        (["'A=1' x"], "A=1 x"),
        (["'git diff'"], "git diff"),
        (["rm x\\ "], "rm x\\"),
        (["rm x\u00a0"], "rm x"),
        (["cd /tmp", "rm -r build"], "cd /tmp && rm -r build"),
        (["cd /tmp", "git commit"], "cd /tmp && git commit"),
        (["cat a", "sh"], "cat a | sh"),
    ],
)
def test_always_for_a_command_covers_nothing_that_the_shell_reads_differently(approved, other):
    rules = always(*approved)
    assert {verdict(command(line), *rules) for line in approved} == {"allow"}
    assert verdict(command(other), *rules) == "ask"


def test_commands_that_are_each_allowed_may_follow_one_another_in_any_harmless_quoting():
    assert verdict(command("make \"a b\" && make 'c'"), *always("make 'a b'", "make c")) == "allow"


@pytest.mark.parametrize(
    ("words", "covered", "other"),
    [
        ("find", "find . -name '*.o'", "find . -delete"),
        ("sed", "sed -n 1p a", "sed -ni 1p a"),
        ("sed -i", "sed -i 1d a", "sed 1d a"),
        ("git", "git switch -c x", "git -c core.pager=x log"),
        ("git", "git --no-pager log -3", "git --no-pager log --output=x"),
        ("git commit --amend", "git commit --amend -m x", "git commit --amend -n"),
        ("ls '*'", "ls '*' -l", "ls x"),
        ("make test-*", "make test-a", "make clean"),
    ],
)
def test_a_rule_written_by_hand_covers_a_surprising_option_only_by_naming_it(words, covered, other):
    rule = Rule(action="allow", command=words)
    assert [verdict(command(line), rule) for line in (covered, other)] == ["allow", "ask"]


def test_only_a_rule_that_names_the_place_covers_a_tools_paths_outside_the_folder():
    call = Access("files__move", Effect.ACT, mentioned=(FOLDER / "a", Path("/notes/a")))
    paths = [None, "a", "/other", "/notes"]
    rules = [Rule(action="allow", tool="files__*", path=path) for path in paths]
    assert [verdict(call, rule) for rule in rules] == ["ask", "ask", "ask", "allow"]
    assert verdict(call, mode=Mode.ALL) == "allow"
    assert verdict(call, Rule(action="deny", path="/notes"), mode=Mode.ALL) == "deny"


def test_a_deny_rule_matches_any_unicode_form_and_any_case_that_the_disk_ignores():
    composed, decomposed = "caf\u00e9", "cafe\u0301"
    for written, used in [(composed, decomposed), (decomposed, composed)]:
        assert verdict(file(f"{used}/a"), Rule(action="deny", path=f"{written}/*")) == "deny"
        assert verdict(command(f"rm {used}"), Rule(action="deny", command=f"rm {written}")) == "deny"
    for ignore_case, expected in [(True, "deny"), (False, "ask")]:
        shouted = replace(file("CAFE\u0301"), ignore_case=ignore_case)
        assert verdict(shouted, Rule(action="deny", path=f"/code/shop/{composed}")) == expected
        shouted = replace(command("GIT branch -D x"), ignore_case=ignore_case)
        assert verdict(shouted, Rule(action="deny", command="git branch -D")) == expected
        assert verdict(shouted, Rule(action="deny", command="git branch -d")) == "ask"


def test_edits_mode_asks_before_changing_what_git_would_run():
    paths = [".git/config", "lib/.git/hooks/pre-commit", ".gitignore"]
    assert [verdict(file(path), mode=Mode.EDITS) for path in paths] == ["ask", "ask", "allow"]
    assert verdict(file(".git/config", Effect.READ), mode=Mode.EDITS) == "allow"


@pytest.mark.parametrize(
    ("approved", "also", "writing"),
    [
        ("ruff format --check .", "ruff format a --check", "ruff format .; ruff format -- --check ."),
        ("uv run ruff format . --diff", "uv run ruff format --diff a", "uv run ruff format ."),
        ("cargo fmt -- --check", "cargo fmt --all --check", "cargo fmt"),
        ("git add -An", "git add -n a", "git add -A"),
        ("git commit --dry-run", "git commit -a --dry-run", "git commit -m --dry-run"),
        ("npx tsc --noEmit", "npx tsc -p a --noEmit", "npx tsc; npx tsc --noEmit false"),
        ("go fmt -n", "go fmt -n ./...", "go fmt; go fmt -n -n=false"),
        ("make install -n", "make install -n -j2", "make install"),
    ],
)
def test_always_for_a_check_does_not_cover_the_form_that_writes(approved, also, writing):
    lines = [approved, also, *writing.split("; ")]
    assert [line for line in lines if verdict(command(line), *always(approved)) == "allow"] == lines[:2]


def test_gits_pager_option_and_braces_change_no_verdict():
    assert verdict(command("git --no-pager diff a"), *always("git diff")) == "allow"
    assert verdict(command("git diff a"), *always("git --no-pager diff")) == "allow"
    rules = [Rule(action="allow", command="git push"), Rule(action="deny", command="git push --force")]
    assert verdict(command("git push origin @{1}:a --force"), *rules) == "deny"


@pytest.mark.parametrize("line", ["make test install", "uv run pytest --pdb", "npx eslint --fix"])
def test_a_rule_for_make_or_a_launcher_covers_all_that_it_runs(line):
    assert verdict(command(line), Rule(action="allow", command=line.split()[0])) == "allow"
