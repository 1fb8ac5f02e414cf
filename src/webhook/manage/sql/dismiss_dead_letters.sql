-- Dismisses the next $3 dead letters after the id $2. The lock makes this take turns with the other calls that
-- change many of the webhook's deliveries.
with locked as (select from feedgate.webhooks where id = $1 for no key update)
update feedgate.deliveries set status = 'dismissed'
where exists (select from locked) and status = 'exhausted' and id = any(array(
  select id from feedgate.deliveries where webhook_id = $1 and status = 'exhausted' and id > $2 order by id limit $3))
returning id
