"""What a column's name says of its role, for a user's data and a generator's alike."""

import re

_ID = re.compile(
    r"(.* )?(id|ids|uid|pid|sid|identifier|seqn)|id .*"
    r"|(subject|subj|participant|respondent|response|person|patient|case|record|row|obs)"
    r" ?(id|no|nr|num|number|code)?|index|no|nr|rownames|unnamed 0"
)
_GROUP = re.compile(
    r"(.* )?(group|grp|taxon)|class|cluster|category|condition|diagnosis|dx|label|status"
    r"|sex|gender|site|arm|cohort|wave"
)


def name_words(name: object) -> str:
    """``ResponseId``, ``RESPONSE.ID`` and ``response_id`` are all ``response id``."""
    return " ".join(re.findall(r"[^\W_]+", re.sub("([a-z])([A-Z])", r"\1 \2", str(name)))).lower()


def named_like_id(name: object) -> bool:
    return bool(_ID.fullmatch(name_words(name)))


def named_like_group(name: object) -> bool:
    return bool(_GROUP.fullmatch(name_words(name)))
