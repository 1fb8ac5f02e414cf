with nudged as (update feedgate.webhooks set nudged_at = now() where id = $1 returning id)
update feedgate.deliveries set status = 'pending', next_attempt_at = $2, last_chance = (status <> 'failed')
where id = $3 and webhook_id = (select id from nudged) and status in ('failed', 'exhausted', 'dismissed')
returning id, webhook_id, event_id, event_type, status::text, attempt_count, next_attempt_at, queue_key, attempts
