select w.id, w.organization, w.client_id, w.url, w.description, w.active, w.paused_reason,
       w.types, w.devices, w.groups, w.conditions, w.retry_policy::text, w.retry_schedule, w.max_concurrency,
       w.rate_per_second, w.order_by::text, w.header_names, w.header_values, w.secret,
       array_remove(array_append(w.earlier_secrets, w.previous_secret), null) as earlier_secrets,
       array_remove(array_append(w.earlier_overlaps_end_at, w.overlap_ends_at), null) as overlaps_end_at,
       w.schedule_version, w.filter_changed_at, w.starts_after, w.version, w.created_at,
       c.cursor, c.last_success_at, c.failing_since, c.missed_events_before,
       coalesce(c.sender_state, '{}') as sender_state,
       exists (select from feedgate.deliveries d
               where d.webhook_id = w.id and d.next_attempt_at is not null) as has_retries,
       exists (select from feedgate.deliveries d
               where d.webhook_id = w.id and d.status = 'pending' and d.next_attempt_at is not null
                 and d.ping_envelope is not null and d.attempt_count = 0 offset 0) as has_ping,
       exists (select from feedgate.deliveries d where d.webhook_id = w.id and d.queue_key = 0 offset 0)
         or exists (select from feedgate.resends r where r.webhook_id = w.id offset 0) as has_bulk,
       exists (select from feedgate.deliveries d where d.webhook_id = w.id and d.queue_key < 0 offset 0)
         or exists (select from feedgate.deliveries d where d.webhook_id = w.id and d.queue_key > 0 offset 0)
         as has_ordered
from feedgate.webhooks w join feedgate.webhook_cursors c on c.webhook_id = w.id
