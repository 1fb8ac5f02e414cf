with nudged as (update feedgate.webhooks set nudged_at = now() where id = $1 returning id)
insert into feedgate.resends (webhook_id, after, before) select id, $2, $3 from nudged
