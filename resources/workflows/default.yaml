description: Explore, plan, make the change and verify it
steps:
  explore:
    role: explorer
    task: Find the code, tests and documents that the request touches, and how the tests are run.
  plan:
    role: planner
    needs: explore
    task: Plan the change.
  execute:
    role: executor
    needs: [explore, plan]
    task: Carry out the plan.
  verify:
    role: verifier
    verifies: execute
    task: Check that the request is met, and that nothing else broke.
