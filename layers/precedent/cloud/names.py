"""The names that the stacks, the handlers and the command agree on."""

SUBMITTED, ADJUDICATED, SCORED, ALERT = "ClaimSubmitted", "ClaimAdjudicated", "ClaimScored", "PrecedentAlert"
SOURCE = "precedent"
NAMESPACE = "Precedent"  # of the metrics
ATTEMPTS = 5  # at a message, before it is a dead letter
LONGEST_RUN = 900  # seconds that a function may run
RETURNS_AFTER = LONGEST_RUN + 30  # seconds, for a message whose function was cut off
ALERT_KINDS = ("policy_change", "drift", "archetype_shift", "fairness", "watch_failed")

SMOKE_TEST = "SMOKE-TEST-"  # how its organizations' ids begin
REFRESH_JOB = "refresh-"  # how the ids of the writer's hourly requests begin

# Environment variables
STACK = "POWERTOOLS_SERVICE_NAME"
BUS = "PRECEDENT_BUS"
INBOX = "PRECEDENT_INBOX_BUCKET"
WORK = "PRECEDENT_WORK_BUCKET"
QUEUE, DEAD_LETTERS = "PRECEDENT_QUEUE", "PRECEDENT_DEAD_LETTERS"  # the URLs of the function's own
HIDDEN_FOR = "PRECEDENT_HIDDEN_FOR"  # seconds, where the queue's own visibility timeout is too long to wait
LOG_DAYS = "PRECEDENT_LOG_DAYS"
RELEASE_TO = "PRECEDENT_RELEASE_TO"  # JSON: the URL of each queue whose messages release 0.2.0 may have held
JOB = "PRECEDENT_JOB"  # within a job, the key of its request

# In the inbox bucket, which a claims system may be given.
FOLDERS = ("history/", "score/", "learn/", "release/")
TO_SEND, TO_FIX = OUTBOX = ("outbox/release/", "outbox/hold/")
REPORTS = "reports/"

# In the work bucket, which is for the functions and for operators: to write a request there is to run a command.
PARTS = "parts/"
RESULTS = "results/"
HELD = "held/"
COMMANDS = "commands/"
JOBS = "jobs/"
LARGE_FILES = "large/"  # also for a job, but only to read one: the reader may not ask for a command
SETUP = "setup/"  # also for a job, but only to train or to load tables: nor may the pages ask for a command
RUNS = "runs/"  # the id of the run that took each request
CHECKED = "checked/"  # the daily checks have ended, so their alerts can be sent
HISTORY_SIZE = "history-size"  # in claims, by which the launcher chooses a job's workers
ANSWERS = "answers/"
RELEASES = "releases/"  # how far each has come, and the files that a command is waiting for

# The API and the pages. The four prefixes are in the inbox bucket, and a claims system is given none of them.
SIGN_IN_ORIGIN, SIGN_IN_CLIENT = "PRECEDENT_SIGN_IN_ORIGIN", "PRECEDENT_SIGN_IN_CLIENT"
SCOPES = "precedent"  # Cognito's resource server
UPLOADS, TICKETS, UNPACKED, STEPS = "uploads/", "tickets/", "unpacked/", "steps/"

# The Glue jobs, each named STACK-TASK.
NIGHTLY, ON_REQUEST = GLUE_TASKS = ("nightly", "work")
GLUE_TASK = "PRECEDENT_GLUE_TASK"
# How the variables begin that a Spark job's driver and executors share. No key is among them.
JOB_SETTINGS = ("PRECEDENT_", STACK, "AWS_REGION", "AWS_DEFAULT_REGION", "AWS_ENDPOINT_URL")


def glue_logs(stack: str, task: str) -> str:
    """How the names of a job's log groups begin."""
    return f"/aws-glue/{stack}-{task}/"
