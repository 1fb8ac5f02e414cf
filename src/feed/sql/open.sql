insert into feedgate.positions (key, cursor, named)
select * from unnest($1::uuid[], $2::uuid[], $3::boolean[])
on conflict (key) do update set used_at = now()
returning key, cursor
