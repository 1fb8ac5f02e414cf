with waiting as (delete from feedgate.outbox where position = any($1) returning 1),
     refused as (delete from feedgate.outbox_rejects where position = any($1))
select count(*) from waiting
