-- A page of the whole log, oldest first. Every read_*.sql file has these parameters:
--
--   $1      the keys of the feeds (none here)
--   $2, $3  the cursors that the events lie between
--   $4      the most events to return
--   $5      the largest envelope to return, in bytes; a larger one comes as null
--   $6      the id of the server that the node follows
--
-- The last row has no id. Its `route` holds three UUIDs: the log's head, the feeds' watermark and the
-- highest valid cursor.
--
-- The other files write `feed = any(array[..])` and name the feed in ORDER BY. That rules out the primary
-- key, with which the planner would walk the whole log to find a quiet feed's events.
--
-- To try one in psql, put `prepare page (bigint[], uuid, uuid, bigint, int, bigint) as` before it, and run:
--
--   execute page ('{}', feedgate.cursor_at(now() - interval '1 hour'), 'ffffffff-ffff-ffff-ffff-ffffffffffff',
--                 10, 100000, feedgate.server_id());
select id, route, case when octet_length(envelope) <= $5 then envelope end as envelope
from (
  select id, route, envelope from feedgate.events
  where id > $2 and id < $3
  order by id limit $4
) page
union all
select null, uuid_send(feedgate.head()) || feedgate.bounds($1::bigint[]), null where feedgate.check_server($6)
