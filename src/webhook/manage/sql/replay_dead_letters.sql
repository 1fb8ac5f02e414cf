-- Puts the next $3 dead letters after the id $2 into the bulk queue.
with nudged as (update feedgate.webhooks set nudged_at = now() where id = $1 returning id)
update feedgate.deliveries set status = 'pending', queue_key = 0, last_chance = true
where exists (select from nudged) and status = 'exhausted' and id = any(array(
  select id from feedgate.deliveries where webhook_id = $1 and status = 'exhausted' and id > $2 order by id limit $3))
returning id
