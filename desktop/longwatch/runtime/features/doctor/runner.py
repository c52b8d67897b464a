"""Runs the doctor's checks side by side, each within its deadline, and applies their fixes."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Final, get_args

from longwatch.core import wording
from longwatch.core.doctor import Area, Diagnosis, doctor_report
from longwatch.core.errors import UserError
from longwatch.mcp.results import NoAnswer
from longwatch.rpc.methods.runtime import Diagnose, Fix
from longwatch.runtime.kernel.config import Configuration
from longwatch.runtime.kernel.doctor_types import CheckResult, DoctorCheck
from longwatch.runtime.kernel.router import Transaction, endpoint

log = logging.getLogger(__name__)

_MOST_CHARACTERS: Final = 2000


@dataclass(eq=False)
class Doctor:
    _sources: Sequence[Callable[[], Iterable[DoctorCheck]]]
    _config: Configuration
    _loaded: Callable[[], Awaitable[None]]
    _mask: Callable[[str], str]
    _log_file: Path

    @endpoint(Transaction.NONE)
    async def diagnose(self, request: Diagnose) -> tuple[Diagnosis, ...]:
        checks = await self._reload_and_list_checks()
        findings = await asyncio.gather(*map(self._run_check, checks))
        return tuple(
            Diagnosis(
                id=check.id,
                area=check.area,
                status=finding.status,
                text=self._masked_line(finding.text),
                advice=self._masked_line(finding.advice),
                fix=finding.remedy.label if finding.remedy else None,
            )
            for check, finding in zip(checks, findings, strict=True)
            if finding
        )

    @endpoint(Transaction.INTENT_FIRST)
    async def fix(self, request: Fix) -> str:
        """Run a check again and apply its fix, since what the user saw may be out of date."""
        check = next((each for each in await self._reload_and_list_checks() if each.id == request.id), None)
        if check is None:
            raise UserError(f"There is no check {wording.one_line(request.id, 100)}. Run the doctor again.")
        finding = await self._run_check(check)
        if finding is None or finding.status == "ok":
            return "That is in order now, so nothing was changed."
        if finding.remedy is None:
            why = f"The doctor has no fix for that. {finding.text} {finding.advice}"
            raise UserError(self._masked_line(why))
        try:
            return self._masked_line(await finding.remedy.apply())
        except NoAnswer:
            raise  # It may have done part of its work, so it is not run again.
        except UserError as error:
            raise UserError(self._masked_line(str(error))) from None

    async def run_slash_command(self, argument: str) -> str:
        if argument:
            raise UserError("/doctor takes no argument. For fixes, open Doctor in Settings.")
        return doctor_report(await self.diagnose(Diagnose()))

    async def _reload_and_list_checks(self) -> list[DoctorCheck]:
        self._config.read_again()
        self._config.settings()
        await self._loaded()
        checks = (check for source in self._sources for check in source())
        return sorted(checks, key=lambda check: get_args(Area).index(check.area))

    async def _run_check(self, check: DoctorCheck) -> CheckResult | None:
        # Not `timeout`, which would wait for a check that swallows its cancellation.
        looking = asyncio.ensure_future(check.look())
        try:
            await asyncio.wait([looking], timeout=check.seconds)
        finally:
            hangs = looking.cancel()
        if hangs:
            late = f"The check of {check.subject} got no answer within {wording.duration(check.seconds)}."
            return CheckResult("error", late, "It may be stuck, or only slow. Check again.")
        try:
            return looking.result()
        except UserError as error:
            return CheckResult("error", str(error))
        except Exception as error:  # One check's fault must not hide what the others found.
            log.exception("The check %s failed", check.id)
            text = f"The check of {check.subject} failed: {error!r}."
            return CheckResult("error", text, f"See {self._log_file}.")

    def _masked_line(self, text: str) -> str:
        return wording.one_line(self._mask(text), _MOST_CHARACTERS)
