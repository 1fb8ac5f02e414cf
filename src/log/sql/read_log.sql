-- A page of the whole log, oldest first. Every read_*.sql file has these parameters:
--
--   $1      the keys of the feeds (none here)
--   $2, $3  the cursors that the events lie between
--   $4      the most events to return
--   $5      the largest envelope to return, in bytes; a larger one comes as null
--   $6      the id of the server that the node follows
--
-- A route is cut to 1,600 bytes. Only one with many recipients is longer, and it is then read by its id.
--
-- and_recipients.sql follows the pages of users and groups, and and_last_row.sql ends every page.
--
-- The other files write `feed = any(array[..])` and name the feed in ORDER BY. That rules out the primary
-- key, with which the planner would walk the whole log to find a quiet feed's events.
--
-- To try one in psql, put `prepare page (bigint[], uuid, uuid, bigint, int, bigint) as` before it and and_last_row.sql
-- after it, and run:
--
--   execute page ('{}', feedgate.cursor_at(now() - interval '1 hour'), 'ffffffff-ffff-ffff-ffff-ffffffffffff',
--                 10, 100000, feedgate.server_id());
select id, substr(route, 1, 1600) as route, case when octet_length(envelope) <= $5 then envelope end as envelope
from (
  select id, route, envelope from feedgate.events
  where id > $2 and id < $3
  order by id limit $4
) page
