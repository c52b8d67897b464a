description: Gather what the folder and other sources say, test it, and answer
steps:
  folder:
    role: explorer
    task: Gather what the files in the folder say about the request.
  sources:
    role: analyst
    task: Gather what sources outside the folder say about the request.
  challenge:
    role: critic
    needs: [folder, sources]
    task: Find what in these results is unsupported, out of date or in conflict.
  answer:
    role: analyst
    needs: [folder, sources, challenge]
    task: Answer the request from these results, and meet each objection.
