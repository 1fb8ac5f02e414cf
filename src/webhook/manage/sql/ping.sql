-- Setting `nudged_at` writes to the journal, which tells the node that holds the webhook to load the ping.
with nudged as (update feedgate.webhooks set nudged_at = now() where id = $1 returning id)
insert into feedgate.deliveries
  (id, webhook_id, event_id, event_type, status, attempt_count, next_attempt_at, attempts, ping_envelope)
select $2, id, $2, 'ping', 'pending', 0, $4, '[]', $3 from nudged
returning id, webhook_id, event_id, event_type, status::text, attempt_count, next_attempt_at, queue_key, attempts
