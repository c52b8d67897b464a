from tests.support.sshd import far

__all__ = ["far"]
