select key, organization, consumer, cursor, filter_digest,
       feedgate.resume_cursor(cursor, quiet_after, quiet_to) as resume_cursor
from feedgate.positions where consumer is not null
