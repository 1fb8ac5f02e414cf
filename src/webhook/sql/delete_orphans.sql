-- `= any(array[..])`, with the webhook in ORDER BY, keeps the planner off the primary key.
delete from feedgate.deliveries
where id = any(array(
  select id from feedgate.deliveries where webhook_id = any(array[$1]) and id > $2 order by webhook_id, id limit $3))
returning id
