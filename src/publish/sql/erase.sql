with chosen as (
  select position
  from (select position, organization, user_id, group_id, device_uid from feedgate.outbox
        union all
        select position, organization, user_id, group_id, device_uid from feedgate.outbox_rejects) unlogged
  where organization = $1
    and ($2::text is null or user_id = $2)
    and ($3::text is null or group_id = $3)
    and ($4::text is null or device_uid = $4)
    and ($5::text[] is null or group_id = any($5))
    and ($6::text[] is null or device_uid = any($6))
),
waiting as (delete from feedgate.outbox where position in (select position from chosen) returning 1),
refused as (delete from feedgate.outbox_rejects where position in (select position from chosen))
select count(*) from waiting
