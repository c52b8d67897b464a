"""The limits that a user or a model can run into. A few that one module alone keeps are named there."""

from typing import Final

KIB: Final = 1024
MIB: Final = 1024 * KIB

RPC_MESSAGE_BYTES: Final = 64 * MIB
UNREAD_NOTICE_BYTES: Final = 16 * MIB
BLOB_CHUNK_BYTES: Final = MIB
PAGE_BYTES: Final = MIB

MESSAGE_CHARACTERS: Final = MIB
TITLE_CHARACTERS: Final = 200

TOOL_RESULT_BYTES: Final = 64 * KIB
TOOL_RESULT_FILES: Final = 100
DIFF_CHARACTERS: Final = 256 * KIB
FILE_BYTES: Final = 128 * MIB
IMAGE_BYTES: Final = 5 * MIB
COMMAND_OUTPUT_BYTES: Final = 32 * MIB
FETCH_BYTES: Final = 10 * MIB
INSTRUCTIONS_BYTES: Final = 64 * KIB

ITEM_BYTES: Final = 256 * KIB
"""The largest file of a skill, a template or a role."""
ITEMS_IN_A_FOLDER: Final = 200
ITEM_NAME_CHARACTERS: Final = 64
FRONT_MATTER_CHARACTERS: Final = 16 * KIB
DESCRIPTION_CHARACTERS: Final = 1024
SKILL_LIST_CHARACTERS: Final = 16 * KIB

ATTACHMENT_BYTES: Final = 100 * MIB
MESSAGE_ATTACHMENTS: Final = 100
UNPACKED_BYTES: Final = 1024 * MIB
CONVERSION_BYTES: Final = 2048 * MIB
CONVERSION_SECONDS: Final = 120
STAGED_SECONDS: Final = 7 * 24 * 3600

IMPORT_BYTES: Final = 16 * MIB
LOOSE_IMPORT_CHARACTERS: Final = 512 * KIB
IMPORT_SERVERS: Final = 200

SERVER_MESSAGE_BYTES: Final = 128 * MIB
SERVER_LOG_CHARACTERS: Final = 64 * KIB
SERVER_ERROR_CHARACTERS: Final = 500
DIRECT_TOOLS: Final = 100
"""With our own, that stays within the 128 that OpenAI takes."""

CHARACTERS_A_TOKEN: Final = 4
ASSUMED_WINDOW: Final = 128_000
"""In tokens, for a model whose context nobody has told us."""
ATTACHMENT_SHARE: Final = 0.5
"""The share of the context that one message's attachments may take."""
IMAGE_TOKENS: Final = 1500

REFERENCE_FOLDERS: Final = 20
PACKAGES: Final = 200
BUILD_LOG_BYTES: Final = 64 * KIB
BUILD_SECONDS: Final = 1800

SNAPSHOT_FILES: Final = 200_000
"""The most files in a folder that is scanned, and so in each folder inside it."""
CHANGES_KEPT_DAYS: Final = 7
"""For so long no change is dropped, however large the store is."""
COMPARED_BYTES: Final = 2 * MIB
LISTED_CHANGES: Final = 2000
PATCH_CHARACTERS: Final = 8 * MIB

TERMINALS: Final = 50
TERMINALS_OF_THE_AGENT: Final = 8
"""In one chat."""
TERMINAL_KEPT_BYTES: Final = MIB
TERMINAL_INPUT_BYTES: Final = MIB
TERMINAL_COLUMNS: Final = 1000
TERMINAL_ROWS: Final = 500

WORKER_DEPTH: Final = 2
UNENDED_WORKERS: Final = 200
"""For one run."""
WORKER_TURNS: Final = 100
WORKER_MINUTES: Final = 60
"""These two hold unless the role has its own."""
REPORT_CHARACTERS: Final = 128 * KIB
SCHEMA_CHARACTERS: Final = 16 * KIB
CONTEXT_CHARACTERS: Final = 48 * KIB
"""The most that a worker is shown of its parent's chat."""
LETTER_CHARACTERS: Final = 16 * KIB
UNREAD_LETTERS: Final = 300
WORKFLOW_CHARACTERS: Final = 64 * KIB
WORKFLOW_STEPS: Final = 50

DIALOG_BYTES: Final = 16 * KIB
DIALOG_OPTIONS: Final = 100
PLUGIN_VALUE_BYTES: Final = MIB

DRAFT_SAVE_SECONDS: Final = 0.25
KILL_AFTER_SECONDS: Final = 2.0
IDLE_EXIT_SECONDS: Final = 600.0
