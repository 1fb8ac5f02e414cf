select position, user_id, group_id, device_uid from feedgate.outbox where organization = $1
union all
select position, user_id, group_id, device_uid from feedgate.outbox_rejects where organization = $1
