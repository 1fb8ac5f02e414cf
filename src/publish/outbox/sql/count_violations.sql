insert into feedgate.schema_violations as v (organization, event, count, cause)
select * from unnest($1::text[], $2::text[], $3::bigint[], $4::text[])
on conflict (organization, event) do update set count = v.count + excluded.count, cause = excluded.cause, last_at = now()
