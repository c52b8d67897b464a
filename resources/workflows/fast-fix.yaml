description: Fix a small fault and verify the fix
steps:
  fix:
    role: executor
    task: Find the cause and mend it, with the smallest change that does.
  verify:
    role: verifier
    verifies: fix
    max_returns: 1
    task: Check that the fault is gone, and that nothing else broke.
