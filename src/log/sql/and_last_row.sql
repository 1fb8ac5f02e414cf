-- The last row has no id. Its `route` holds the journal's number and three UUIDs: the log's head, the feeds'
-- watermark and the highest valid cursor.
union all
select null, int8send((select position from feedgate.journal_head limit 1)) || uuid_send(feedgate.head()) || feedgate.bounds($1::bigint[]), null
where feedgate.check_server($6)
