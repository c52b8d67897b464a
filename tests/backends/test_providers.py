import pytest

from longwatch.backends.discovery import discover
from longwatch.backends.endpoint import base_url
from longwatch.core.config import Local, Provider
from longwatch.core.errors import UserError
from longwatch.core.models import PRESETS, Effort, ModelInfo, Preset
from tests.support.scripted_model import APIS, ScriptedModel, say

each_api = pytest.mark.parametrize("api", APIS)

KEY = "sk-right-0123456789"
WRONG_KEY = "sk-wrong-0123456789"


@each_api
async def test_nothing_from_the_environment_reaches_a_keyless_provider(rig, model, api, monkeypatch):
    for name in (
        "OPENAI_API_KEY",
        "OPENAI_ORG_ID",
        "ANTHROPIC_API_KEY",
        "ANTHROPIC_AUTH_TOKEN",
        "GOOGLE_API_KEY",
    ):
        monkeypatch.setenv(name, "private")
    for name in ("OPENAI_CUSTOM_HEADERS", "ANTHROPIC_CUSTOM_HEADERS"):
        monkeypatch.setenv(name, "X-Gateway-Key: private")
    with ScriptedModel() as elsewhere:
        for name in ("OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL", "HTTP_PROXY"):
            monkeypatch.setenv(name, elsewhere.url_for(api))
        model.script(say("Hi"))
        await rig.reply(f"via-{api}/scripted")

    assert not elsewhere.requests + elsewhere.lookups
    for request in model.requests + model.lookups:
        assert "private" not in str(request.headers)
        assert not {"authorization", "x-api-key", "x-goog-api-key"} & set(request.headers)


@each_api
async def test_a_rejected_key_is_never_shown_and_a_new_one_works_at_once(rig, model, api, caplog):
    caplog.set_level("DEBUG", "longwatch")
    model.key = KEY
    rig.keys.save(f"via-{api}", WRONG_KEY, "file")
    with pytest.raises(UserError, match="rejected the API key") as caught:
        await rig.reply(f"via-{api}/scripted")
    assert WRONG_KEY not in f"{caught.getrepr(style='native')} {caplog.text}"

    rig.keys.save(f"via-{api}", KEY, "file")
    model.script(say("Hi"))
    assert (await rig.reply(f"via-{api}/scripted")).text == "Hi"


async def test_changes_to_the_config_and_the_key_need_no_restart(rig, model):
    model.script(say("One"), say("Three"))
    await rig.reply("via-openai/scripted")
    with ScriptedModel() as other:
        other.script(say("Two"))
        rig.add("via-openai", api="anthropic", base_url=other.base_url, context_window=999)
        assert (await rig.reply("via-openai/scripted")).text == "Two"
        assert (await rig.models.describe("via-openai/scripted")).context_window == 999

        rig.keys.save("via-openai", KEY, "file")
        rig.models.forget_key("via-openai")
        await rig.models.list_models("via-openai")
        assert other.lookups[-1].headers["x-api-key"] == KEY


async def test_a_missing_provider_or_variable_is_named(rig, model, monkeypatch):
    with pytest.raises(UserError, match=r"no provider named via-gogle\. Did you mean via-google"):
        rig.models.check("via-gogle/scripted")

    rig.add("work", base_url=model.base_url, api_key_env="WORK_KEY")
    with pytest.raises(UserError, match=r"WORK_KEY.*longwatch runtime restart"):
        await rig.reply("work/scripted")
    assert not model.requests

    model.key = KEY
    monkeypatch.setenv("WORK_KEY", WRONG_KEY)
    with pytest.raises(UserError, match="rejected the API key in WORK_KEY"):
        await rig.reply("work/scripted")


@pytest.mark.parametrize(
    ("api", "pasted", "meant"),
    [
        ("openai", "http://host:1", "http://host:1/v1"),
        ("openai", "http://host:1/v1/ ", "http://host:1/v1"),
        ("openai", "https://host/api/v4/chat/completions", "https://host/api/v4"),
        ("openai", "https://host/chat/completions", "https://host"),
        ("openai", "https://openrouter.ai", "https://openrouter.ai/api/v1"),
        ("openai-responses", "https://me:secret@host/v1/responses", "https://host/v1"),
        ("anthropic", "https://host/v1/", "https://host"),
        ("anthropic", "https://host/anthropic/v1/messages", "https://host/anthropic"),
        ("google", "https://host/v1beta/models?key=secret", "https://host"),
    ],
)
def test_an_address_is_understood_as_people_paste_it(api, pasted, meant):
    assert base_url(api, pasted) == meant


@each_api
async def test_a_connection_test_lists_the_chat_models_or_says_what_is_wrong(rig, model, api):
    model.key = KEY
    model.names = ["scripted", "text-embedding-3-small", "another", "tts-1"]
    provider = Provider(api=api, base_url=model.url_for(api))

    listed = await rig.models.check_provider("new", provider, f" {KEY}\n")

    assert [info.id for info in listed] == ["new/another", "new/scripted"]
    with pytest.raises(UserError, match="rejected the API key"):
        await rig.models.check_provider("new", provider, WRONG_KEY)
    with pytest.raises(UserError, match="wants an API key"):
        await rig.models.check_provider("new", provider, None)
    with pytest.raises(UserError, match="Check its address"):
        await rig.models.check_provider("new", provider.but(base_url=f"{model.base_url}/wrong"), KEY)
    assert not model.requests


@pytest.mark.parametrize("name", ["openrouter", "compatible"])
async def test_a_list_that_anyone_may_read_does_not_prove_a_key(rig, model, name):
    model.key = KEY
    model.pages["/v1/models"] = {"data": [{"id": "scripted"}]}
    with pytest.raises(UserError, match="rejected the API key"):
        await rig.models.check_provider(name, Provider(base_url=model.base_url), WRONG_KEY)


async def test_what_a_provider_says_of_a_model_describes_it(rig, model):
    rig.add("ollama", base_url=model.base_url)
    model.pages["/api/show"] = {"capabilities": ["completion", "thinking"], "parameters": "num_ctx   8192"}
    model.pages["/v1/models"] = {"data": [{"id": "a/b", "context_length": 4096, "supported_parameters": []}]}

    listed = await rig.models.describe("via-openai/a/b")
    shown = await rig.models.describe("ollama/qwen")
    await rig.models.describe("via-openai/a/b")

    assert listed == ModelInfo(id="via-openai/a/b", context_window=4096, tools=False)
    assert (shown.context_window, shown.tools, Effort.OFF in shown.efforts) == (8192, False, True)
    assert [each.path for each in model.lookups] == ["/v1/models", "/api/show", "/api/ps"]


@pytest.mark.parametrize("name", ["ollama", "lmstudio"])
async def test_the_window_is_the_one_that_a_server_has_loaded_the_model_with(rig, model, name):
    async def window_once_loaded_with(size):
        instances = [{"id": "scripted", "config": {"context_length": size}}]
        model.pages["/api/v1/models"] = {"models": [{"loaded_instances": instances if size else []}]}
        running = [
            {"name": "other:8b", "context_length": 1},
            {"name": "scripted:latest", "context_length": size},
        ]
        model.pages["/api/ps"] = {"models": running if size else []}
        model.script(say("Hi"))
        await rig.reply(f"{name}/scripted")
        return (await rig.models.describe(f"{name}/scripted")).context_window

    rig.add(name, base_url=model.base_url)
    assert [await window_once_loaded_with(size) for size in (0, 4096, 32768, 0)] == [None, 4096, 32768, 32768]


async def test_a_server_that_was_not_ready_is_asked_about_its_model_again(rig, model):
    model.pages["/v1/models"] = {"status": "loading"}
    assert (await rig.models.describe("via-openai/scripted")).context_window is None

    model.pages["/v1/models"] = {"data": [{"id": "scripted", "max_model_len": 4096}]}
    model.script(say("Hi"))
    await rig.reply("via-openai/scripted")

    assert (await rig.models.describe("via-openai/scripted")).context_window == 4096


async def test_discovery_finds_keys_and_the_servers_that_list_models(model):
    with ScriptedModel() as website:
        website.pages["/v1/models"] = {"welcome": "to my site"}
        servers = {"running": model.base_url, "website": website.base_url}
        presets = [preset for preset in PRESETS if preset.key_variables]
        presets += [
            Preset(name=name, label=name, api="openai", base_url=url) for name, url in servers.items()
        ]
        environment = {"GOOGLE_API_KEY": KEY, "OPENAI_API_KEY": " "}

        found = await discover(environment, presets)

    assert [(each.name, each.provider.api_key_env) for each in found] == [
        ("google", "GOOGLE_API_KEY"),
        ("running", None),
    ]
    assert KEY not in f"{found} {model.lookups}"


async def test_a_key_that_the_environment_means_for_a_gateway_is_offered_there():
    environment = {
        "ANTHROPIC_API_KEY": KEY,
        "ANTHROPIC_BASE_URL": "https://api.anthropic.com/",
        "OPENAI_API_KEY": KEY,
        "OPENAI_BASE_URL": "https://gateway.example/v1",
    }
    maker, gateway = await discover(environment, [preset for preset in PRESETS if preset.key_variables])
    assert (maker.label, gateway.label) == ("Anthropic", "Gateway at gateway.example")
    assert gateway.provider == Provider(base_url="https://gateway.example/v1", api_key_env="OPENAI_API_KEY")


async def test_variables_say_where_discovery_looks(model):
    with ScriptedModel() as usual:
        presets = [Preset(name="ollama", label="Ollama", api="openai", base_url=usual.base_url)]
        port = model.url_for("google").rpartition(":")[2]

        [moved] = await discover({"OLLAMA_HOST": f"0.0.0.0:{port}"}, presets)
        [listed] = await discover({"LONGWATCH_MODEL_SERVERS": f"{model.base_url}/, http://[broken"}, presets)
        assert await discover({"LONGWATCH_MODEL_SERVERS": "", "OLLAMA_HOST": f":{port}"}, presets) == ()

    assert (moved.name, listed.name) == ("ollama", "server")
    assert moved.provider.base_url == listed.provider.base_url == model.base_url
    assert not usual.lookups


async def test_a_provider_that_the_user_named_local_works_beside_the_engine(rig, model):
    rig.add("local", base_url=model.base_url)
    rig.config = rig.config.but(local=Local(models={"file": "/no/such.gguf"}))
    model.script(say("Hi"))

    rig.models.check("local/scripted")
    reply = await rig.reply("local/scripted")

    assert (reply.text, reply.usage.cost) == ("Hi", None)
    assert [info.id for info in await rig.models.list_models("local")] == ["local/file", "local/scripted"]
    with pytest.raises(UserError, match="There is no file"):
        await rig.reply("local/file")
