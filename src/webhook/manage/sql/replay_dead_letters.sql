-- Queues the next $4 dead letters after the id $3.
with nudged as (update feedgate.webhooks set nudged_at = now() where id = $1 returning id)
update feedgate.deliveries set status = 'pending', next_attempt_at = $2, last_chance = true
where exists (select from nudged) and status = 'exhausted' and id = any(array(
  select id from feedgate.deliveries where webhook_id = $1 and status = 'exhausted' and id > $3 order by id limit $4))
returning id
