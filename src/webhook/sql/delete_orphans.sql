-- Writing `= any(array[..])` and naming the webhook in ORDER BY makes the planner use the webhook's index
-- instead of walking the primary key.
delete from feedgate.deliveries
where id = any(array(
  select id from feedgate.deliveries where webhook_id = any(array[$1]) and id > $2 order by webhook_id, id limit $3))
returning id
