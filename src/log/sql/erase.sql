delete from feedgate.events
where organization = $1 and organization_feed = $7
  and ($2::text is null or user_id = $2 and user_feed = $8)
  and ($3::text is null or group_id = $3 and group_feed = $9)
  and ($4::text is null or device_uid = $4)
  and ($5::text[] is null or group_id = any($5))
  and ($6::text[] is null or device_uid = any($6))
  and ($10::uuid[] is null or id = any($10))
returning id
