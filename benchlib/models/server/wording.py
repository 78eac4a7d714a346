"""The vocabulary of servers' errors. No standard fixes it, so each pattern holds the words for one idea."""

import re


def any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.I)


BAD_KEY = any_of(
    r"api[ _-]?key[ _](is )?(not valid|invalid|expired)", r"(invalid|incorrect|valid)[ _]api[ _]key"
)
BAD_MODEL = any_of("model_not_found", "(invalid|unknown|not a valid) model", "is pinned to")
FAULT_OF_REQUEST = any_of("invalid_request", r"bad_?request", "invalid_argument", "validation")

# Allowances.
QUOTA = any_of("insufficient_(quota|credits|balance|funds)", "quota_exceeded", "billing")
SPENT = any_of(
    "credit balance",
    r"(usage|spend|spending|hard)[ _](limit|cap)",
    r"budget[ _](has been )?exceeded",
    r"insufficient (account )?(credit|balance|funds)",
    r"(out of|no more|all available) credits",
)
ALLOWANCE = any_of("limit", "quota", "allowance", "budget", "exhausted")
PERIOD = any_of(r"per[ _-]?(day|week|month)", "daily", "weekly", "monthly", r"for (today|this month)")
SHORT_PERIOD = any_of(r"per[ _-]?(sec|min)", r"\b[RT]PM\b")
RATE = any_of(r"rate[ _-]?limit", "too many requests", SHORT_PERIOD.pattern)

# Moderation, and whom it is about.
POLICY = any_of(
    r"content[ _](policy|filter|management|moderation)",
    r"(usage|acceptable[ -]use) polic",
    "(prohibited_|inappropriate )content",
    r"\bflagged\b",
    r"safety (system|filter|polic|reason)",
    r"(moderation|safety)_(blocked|violation)",
    r"blocked.{0,40}safety",
)
FORBIDDEN = any_of("forbidden", "permission", r"\b403\b")
NETWORK = any_of(r"\b(proxy|firewall|administrator|corporate|company|network|web ?site|web filter)\b")
REQUEST = any_of(
    r"\b(request|prompts?|inputs?|images?|messages?|text|response|output)\b",
    r"\bcontent\b(?![ _](polic|filter|manage|moderat))",
    r"\bflagged (for|by|as)\b",
)
ACCOUNT = any_of(
    r"\b(account|organi[sz]ation|org|workspace|project|resource|subscription|tenant|team|user|key|access|ip|you)\b"
    r"(?!['\u2019]s| (polic|content|message|input|prompt|request|sent|uploaded|provided|submitted))"
)
SHUT_OUT = any_of(
    r"\b(blocked|suspended|banned|disabled|deactivated|terminated|restricted|revoked|locked|frozen|flagged)\b",
    r"\b(under review|on hold)\b",
)
ACCUSED = any_of(rf"^\W*(your|this|the) (\w+ )?{ACCOUNT.pattern}[^.]*\b(violat|breach|abus)")
THREAT = any_of(r"\b(may|might|can|could|will|would|if|repeated|further|continued|not)\b")
CLAUSE_END = any_of(r"[.;:,!]", r"\b(because|since|and|but|due to)\b")

# Token caps.
TOO_LONG = any_of(
    r"context[ _](length|window|size|limit)",
    r"(prompt|input)s?\b.{0,30} too long",
    r"(prompt|input) length",
    r"max(imum)?[ _]model[ _]len",
    r"inputs?\W+(tokens \+|must have less than|token count)",
)
CAP = any_of(
    r"max(imum)?[ _]?(new|output|completion)?[ _]?tokens",
    r"(output|completion)[ _](token|limit|length)",
    "tokens requested",
)
TOO_LARGE = any_of(
    r"too (large|high|big)", "at most", r"(less|greater|larger) than", r"<=|\d > \d", r"\brange\b"
)
RAN_OUT = any_of(
    r"reached|exhausted|\bhit\b|ran out|used up|truncated|cut off",
    r"(could not|unable to) (finish|complete)",
    r"(output|response|generation) exceeded|exceeded (before|while|during)",
    r"(higher|increase|increasing|raise) (the )?\W?max",
)

# Images.
IMAGE = any_of(
    "image", "picture", r"\bvision\b", "multi-?modal", r"\b(mime|media)[ _-]?type", r"\b(webp|gif)\b"
)
IMAGE_COUNT = any_of(
    r"\b(one|single|[1-9]\d*|multiple|multi|several|many|number of)[ -](input )?(image|picture)",
    r"images? (count|per)\b",
)
IMAGE_FORMAT = any_of(
    r"\b(webp|gif|mime|decode|identify)",
    r"format",
    r"(file|image|media)[ _]type",
    r"(load|invalid|unsupported) image\b",
)
NO_IMAGES = any_of(
    r"\b(images?|image_url|vision|multi-?modal)\W*( (input|content|part|message|request)s?)?"
    r" ((is|are) )?(not supported|unsupported|not enabled|disabled|only supported)",
    r"(not|n't|endpoints found that) (support|accept) \W?(images|image_url|vision|multi-?modal)\b(?! (of|with|larger))",
    r"(not|n't|endpoints found that) (support|accept) image( input| content|\W*$)",
    r"not an? (multi-?modal|vision)",
    r"at most 0 image",
    r"unknown variant \W?image_url",
    r"text-only model",
)

# Waits.
LOADING = any_of("load(ing|ed)", "start", "unavailable", "not ready", "maintenance", "healthy", "warming")
WAIT = any_of(r"(?:retry|try again|wait)[ _-]?(?:in|after|delay|for)?\W{1,4}((?:[\d.]+ ?[a-z]* ?){1,3})")
DURATION = re.compile(r"(\d+(?:\.\d+)?) ?(ms|milli|h|m|s)?", re.I)
SECONDS = {"ms": 0.001, "milli": 0.001, "h": 3600, "m": 60, "s": 1, "": 1}


def blocks_account(text: str) -> bool:
    """Whether some clause says that the account is shut out: not that a request is, or that the account may be."""
    for clause in CLAUSE_END.sub("\n", text.replace("_", " ")).splitlines():
        account, request, verb = ACCOUNT.search(clause), REQUEST.search(clause), SHUT_OUT.search(clause)
        if account is None or verb is None or THREAT.search(clause[: verb.start()]):
            continue
        if request is None or account.start() < request.start():
            return True
    return False


def wait_in(text: str) -> float | None:
    """The seconds in "retry in 8s", "try again in 1m30s" or `"retryDelay": "8s"`."""
    for found in WAIT.finditer(text):
        parts = DURATION.findall(found[1])
        with_unit = [(number, unit) for number, unit in parts if unit]
        if not with_unit and "retry_after" in found[0]:  # a field; in prose, a bare number may be a date
            with_unit = parts[:1]
        if with_unit:
            return sum(float(number) * SECONDS[unit.lower()] for number, unit in with_unit)
    return None
