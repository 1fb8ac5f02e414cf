with deleted as (delete from feedgate.webhooks where client_id = $1 and id = coalesce($2, id) returning id)
insert into feedgate.deleted_webhooks (id) select id from deleted
returning id
