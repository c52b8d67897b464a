"""`longwatch doctor`."""

import asyncio
import sys
from collections.abc import Iterator, Sequence
from typing import Final

import click

from longwatch.cli.invocation import advise, async_json_command, call, runtime_location, show, wants_json
from longwatch.cli.output import remark
from longwatch.core.doctor import Diagnosis, doctor_report
from longwatch.core.errors import UserError
from longwatch.rpc.methods.runtime import Diagnose, Fix, Hello
from longwatch.system import config_file
from longwatch.system.paths import Paths
from longwatch.system.single_instance import unresponsive_runtime_error

_TIMEOUT_SECONDS: Final = 30


@click.command()
@click.option("--fix", is_flag=True, help="Apply the fixes that it offers, then check again.")
@async_json_command
async def doctor(fix: bool) -> None:
    """Check the set-up. Exits with 1 if it finds an error."""
    paths = runtime_location()
    if isinstance(paths, Paths) and (cause := await _why_unreachable(paths)):
        found = tuple(_diagnose_config_offline(paths, cause))
    else:
        found = await call(Diagnose())
        if fix and (fixable := [each for each in found if each.fix]):
            await _apply_fixes(fixable)
            found = await call(Diagnose())
    show(found, doctor_report(found))
    if not (fix or wants_json()) and any(each.fix for each in found):
        advise("`longwatch doctor --fix` applies the fixes.")
    if any(each.status == "error" for each in found):
        sys.exit(1)


async def _why_unreachable(paths: Paths) -> str | None:
    try:
        await asyncio.wait_for(call(Hello()), _TIMEOUT_SECONDS)
    except TimeoutError:
        return str(unresponsive_runtime_error(paths))
    except UserError as error:
        return str(error)
    return None


def _diagnose_config_offline(paths: Paths, cause: str) -> Iterator[Diagnosis]:
    advice = f"Without it, only config.toml could be checked. Its log is {paths.log_file}."
    yield Diagnosis(id="runtime", area="runtime", status="error", text=cause, advice=advice)
    sound = Diagnosis(id="config", area="config", status="ok", text=f"{paths.config_file} has no mistakes.")
    try:
        warnings = config_file.load(paths.config_file).warnings
    except UserError as error:
        yield sound.but(status="error", text=str(error))
    else:
        yield sound.but(status="warning", text=" ".join(warnings)) if warnings else sound


async def _apply_fixes(fixable: Sequence[Diagnosis]) -> None:
    """Apply each fix, even after one fails."""
    for each in fixable:
        try:
            remark(await call(Fix(id=each.id)))
        except UserError as error:
            remark(f"Not fixed: {error}")
