-- Counts $3 more requests in one of a subject's windows, opening it anew if it has ended.
insert into feedgate.rate_windows as w (subject, seconds, ends_at, used)
values ($1, $2, now() + $2::int * interval '1 second', $3)
on conflict (subject, seconds) do update
set used = case when w.ends_at <= now() then excluded.used else w.used + excluded.used end,
    ends_at = case when w.ends_at <= now() then excluded.ends_at else w.ends_at end
returning used, extract(epoch from ends_at - now())::float8
