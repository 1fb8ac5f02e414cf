delete from feedgate.deliveries where id = any(array(
  select found.id
  from unnest($1::uuid[], $2::uuid[], $3::uuid[]) erased (event_id, low, high), lateral (
    select d.id from feedgate.deliveries d
    where d.id between erased.low and erased.high and d.event_id = erased.event_id offset 0) found))
