-- This takes its locks in the order that the recorder does: the webhooks, then their cursors, each by id.
-- Their deliveries come last, in a later statement.
with webhooks as (
  select id from feedgate.webhooks where client_id = $1 and id = coalesce($2, id) order by id for update
), cursors as (
  select webhook_id from feedgate.webhook_cursors
  where webhook_id = any(array(select id from webhooks)) order by webhook_id for update
), deleted as (
  delete from feedgate.webhooks where id = any(array(select webhook_id from cursors)) returning id
)
insert into feedgate.deleted_webhooks (id) select id from deleted
returning id
