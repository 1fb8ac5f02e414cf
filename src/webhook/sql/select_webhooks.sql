select w.id, w.organization, w.client_id, w.url, w.description, w.active, w.paused_reason,
       w.types, w.devices, w.groups, w.conditions, w.retry_policy::text, w.retry_schedule, w.max_concurrency,
       w.secret, w.previous_secret, w.overlap_ends_at, w.starts_after, w.version, w.created_at,
       c.cursor, c.last_success_at, c.failing_since, c.missed_events_before,
       exists (select from feedgate.deliveries d
               where d.webhook_id = w.id and d.next_attempt_at is not null) as has_retries
from feedgate.webhooks w join feedgate.webhook_cursors c on c.webhook_id = w.id
