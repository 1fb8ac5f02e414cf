with refused as (delete from feedgate.outbox where position = $1 and feedgate.check_server($3) returning *)
insert into feedgate.outbox_rejects (position, organization, user_id, group_id, device_uid, to_users, to_groups, input, reason)
select position, organization, user_id, group_id, device_uid, to_users, to_groups, input, $2 from refused
