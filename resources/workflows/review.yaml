description: Review for faults and for security at once, then weigh the findings
steps:
  review:
    role: reviewer
    task: Review what the request names. If it names nothing, review the changes that are not committed.
  security:
    role: security-reviewer
    task: Review what the request names. If it names nothing, review the changes that are not committed.
  weigh:
    role: critic
    needs: [review, security]
    task: Check each finding against the code. Drop the false ones, join the doubles, and give one list.
