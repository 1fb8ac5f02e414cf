-- Up to $4 events after $2 and up to $3 that have the feed $1 as a further recipient. The lock keeps two
-- erasures from each writing back the recipient that the other has removed.
select event_id, (select route from feedgate.events where id = event_id for update)
from feedgate.recipients where feed = any(array[$1::bigint]) and event_id > $2 and event_id <= $3
order by feed, event_id limit $4
