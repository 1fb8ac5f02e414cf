-- The events that have one of the feeds as a further recipient. Each comes with only its size, and is then
-- read by its id. The size is 0 if the event is gone.
union all
select id, coalesce((select substr(route, 1, 4) from feedgate.events e where e.id = chosen.id), '\x00000000'), null
from (
  select distinct id from unnest($1::bigint[]) wanted, lateral (
    select event_id as id from feedgate.recipients
    where feed = any(array[wanted]) and event_id > $2 and event_id < $3
    order by feed desc, event_id desc limit $4) of_feed
  order by id desc limit $4
) chosen
