-- $15 and $16 are the earlier secrets and the ends of their overlaps. The last of each has a column of its own.
with saved as (
  insert into feedgate.webhooks
    (id, organization, client_id, url, description, active, paused_reason, types, devices, groups, retry_policy,
     retry_schedule, max_concurrency, secret, previous_secret, earlier_secrets, overlap_ends_at,
     earlier_overlaps_end_at, starts_after, version, created_at, conditions, rate_per_second, order_by,
     header_names, header_values, schedule_version, filter_changed_at)
  values ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11::feedgate.retry_policy,
          $12, $13, $14, $15[cardinality($15)], $15[:cardinality($15) - 1], $16[cardinality($16)],
          $16[:cardinality($16) - 1], $17, $18, $19, $20, $21, $22::feedgate.order_key,
          $23, $24, $25, $26)
  on conflict (id) do update
  set url = $4, description = $5, active = $6, paused_reason = $7, types = $8, devices = $9, groups = $10,
      retry_policy = excluded.retry_policy, retry_schedule = $12, max_concurrency = $13, secret = $14,
      previous_secret = excluded.previous_secret, earlier_secrets = excluded.earlier_secrets,
      overlap_ends_at = excluded.overlap_ends_at, earlier_overlaps_end_at = excluded.earlier_overlaps_end_at,
      version = $18, conditions = $20, rate_per_second = $21, order_by = excluded.order_by,
      header_names = $23, header_values = $24, schedule_version = $25, filter_changed_at = $26
  returning id, starts_after, version
)
insert into feedgate.webhook_cursors (webhook_id, cursor) select id, starts_after from saved where version = 1
