-- Format 1 of the team's ledger. Money is in whole picodollars, and days are in the team's time zone.

CREATE TABLE gearshift.settings (
    single boolean PRIMARY KEY DEFAULT true CHECK (single),
    format integer NOT NULL,
    zone text NOT NULL,
    lease interval NOT NULL DEFAULT '30 seconds',
    day_cap numeric CHECK (day_cap >= 0),
    month_cap numeric CHECK (month_cap >= 0),
    user_day_cap numeric CHECK (user_day_cap >= 0)
);

-- A call that has ended. The machine that made it chose its id, so sending it twice adds nothing.
-- `lapsed` says that it was settled at its estimate, which that machine may still correct.
CREATE TABLE gearshift.calls (
    id uuid PRIMARY KEY,
    time timestamptz NOT NULL,
    day date NOT NULL,
    member text NOT NULL,
    project text NOT NULL,
    session text NOT NULL,
    task integer NOT NULL,
    agent text NOT NULL,
    requested text NOT NULL,
    model text NOT NULL,
    effort text NOT NULL,
    via text NOT NULL,
    outcome text NOT NULL,
    status integer,
    fault text,
    seconds double precision NOT NULL,
    input bigint NOT NULL,
    cache_read bigint NOT NULL,
    cache_write bigint NOT NULL,
    output bigint NOT NULL,
    cost bigint CHECK (cost >= 0),
    estimated boolean NOT NULL,
    alone bigint,
    lapsed boolean NOT NULL
);
CREATE INDEX calls_by_day ON gearshift.calls (day);
CREATE INDEX calls_by_session ON gearshift.calls (session);

-- A call under way, as it should read if its machine is never heard from again.
CREATE TABLE gearshift.open_calls (
    id uuid PRIMARY KEY,
    reserved numeric NOT NULL CHECK (reserved >= 0),
    expires timestamptz NOT NULL,
    call gearshift.calls NOT NULL
);

-- Running totals, so that no cap or report scans the calls.
CREATE TABLE gearshift.daily (
    day date, member text, project text, model text, effort text, via text,
    calls bigint NOT NULL, input bigint NOT NULL, cache_read bigint NOT NULL, cache_write bigint NOT NULL,
    output bigint NOT NULL, cost bigint NOT NULL, unpriced bigint NOT NULL, estimated bigint NOT NULL,
    alone bigint NOT NULL, uncompared bigint NOT NULL,
    PRIMARY KEY (day, member, project, model, effort, via)
) WITH (fillfactor = 80);

CREATE TABLE gearshift.tasks (
    session text, task integer, day date NOT NULL, shifted boolean NOT NULL, retried boolean NOT NULL,
    PRIMARY KEY (session, task)
);
CREATE INDEX tasks_by_day ON gearshift.tasks (day);

CREATE TABLE gearshift.periods (
    name text PRIMARY KEY, spent numeric NOT NULL, reserved numeric NOT NULL
) WITH (fillfactor = 20);

CREATE FUNCTION gearshift.summands(call gearshift.calls) RETURNS SETOF gearshift.daily
LANGUAGE sql IMMUTABLE AS $$
    SELECT call.day, call.member, call.project, call.model, call.effort, call.via,
        1::bigint, call.input, call.cache_read, call.cache_write, call.output, coalesce(call.cost, 0),
        (call.cost IS NULL)::int::bigint, call.estimated::int::bigint,
        CASE WHEN call.cost IS NULL THEN 0 ELSE coalesce(call.alone, 0) END,
        (call.cost IS NOT NULL AND call.alone IS NULL)::int::bigint
$$;

-- What reports add up: the running totals, and the open calls at their estimates.
CREATE VIEW gearshift.totals AS
    SELECT * FROM gearshift.daily WHERE calls > 0
    UNION ALL SELECT s.* FROM gearshift.open_calls, gearshift.summands(call) s;

CREATE VIEW gearshift.all_calls AS
    SELECT * FROM gearshift.calls UNION ALL SELECT (call).* FROM gearshift.open_calls;

-- The periods that a member's call counts towards: the team's day, its month, and the member's day.
CREATE FUNCTION gearshift.periods_of(day date, member text) RETURNS text[] LANGUAGE sql STABLE AS $$
    SELECT ARRAY[to_char(day, 'YYYY-MM-DD'), to_char(day, 'YYYY-MM'), to_char(day, 'YYYY-MM-DD ') || member]
$$;

CREATE FUNCTION gearshift.add_to_periods(call gearshift.calls, spent numeric, reserved numeric) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO gearshift.periods AS p SELECT unnest(gearshift.periods_of(call.day, call.member)), $2, $3
    ON CONFLICT (name) DO UPDATE SET spent = p.spent + $2, reserved = p.reserved + $3;
END $$;

-- Add a call to the running totals or, with a sign of -1, take it out again.
CREATE FUNCTION gearshift.add_up(call gearshift.calls, sign integer, released numeric) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO gearshift.daily AS d
    SELECT day, member, project, model, effort, via, sign, sign * input, sign * cache_read,
        sign * cache_write, sign * output, sign * cost, sign * unpriced, sign * estimated, sign * alone,
        sign * uncompared
    FROM gearshift.summands(call)
    ON CONFLICT (day, member, project, model, effort, via) DO UPDATE SET
        calls = d.calls + excluded.calls, input = d.input + excluded.input,
        cache_read = d.cache_read + excluded.cache_read, cache_write = d.cache_write + excluded.cache_write,
        output = d.output + excluded.output, cost = d.cost + excluded.cost,
        unpriced = d.unpriced + excluded.unpriced, estimated = d.estimated + excluded.estimated,
        alone = d.alone + excluded.alone, uncompared = d.uncompared + excluded.uncompared;
    PERFORM gearshift.add_to_periods(call, sign * coalesce(call.cost, 0), -released);
    IF call.via NOT IN ('doctor', 'tune') THEN
        INSERT INTO gearshift.tasks AS t
        VALUES (call.session, call.task, call.day, call.via = 'shift', call.via = 'retry')
        ON CONFLICT (session, task) DO UPDATE SET day = greatest(t.day, excluded.day),
            shifted = t.shifted OR excluded.shifted, retried = t.retried OR excluded.retried
        WHERE excluded.day > t.day OR excluded.shifted > t.shifted OR excluded.retried > t.retried;
    END IF;
END $$;

-- A call as a machine sends it. The machine says how long ago it began, and its own clock is not trusted.
CREATE FUNCTION gearshift.received(sent jsonb, zone text) RETURNS gearshift.calls LANGUAGE plpgsql AS $$
DECLARE
    call gearshift.calls := jsonb_populate_record(NULL::gearshift.calls, sent);
BEGIN
    call.time := clock_timestamp() - make_interval(secs => (sent->>'age')::float8);
    call.day := (call.time AT TIME ZONE zone)::date;
    call.lapsed := false;
    RETURN call;
END $$;

-- Close a call, exactly once. It stays on the day on which it was reserved.
CREATE FUNCTION gearshift.book(ended gearshift.calls) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    held gearshift.open_calls;
    earlier gearshift.calls;
BEGIN
    DELETE FROM gearshift.open_calls WHERE id = ended.id RETURNING * INTO held;
    IF FOUND THEN
        earlier := held.call;
    ELSE
        DELETE FROM gearshift.calls WHERE id = ended.id AND lapsed RETURNING * INTO earlier;
        IF FOUND THEN
            PERFORM gearshift.add_up(earlier, -1, 0);
        END IF;
    END IF;
    ended.time := coalesce(earlier.time, ended.time);
    ended.day := coalesce(earlier.day, ended.day);
    INSERT INTO gearshift.calls SELECT ended.* ON CONFLICT (id) DO NOTHING;
    IF FOUND THEN
        PERFORM gearshift.add_up(ended, 1, coalesce(held.reserved, 0));
    END IF;
END $$;

-- Forget a call that was never sent to a provider.
CREATE FUNCTION gearshift.withdraw(unsent uuid) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    held gearshift.open_calls;
    earlier gearshift.calls;
BEGIN
    DELETE FROM gearshift.open_calls WHERE id = unsent RETURNING * INTO held;
    IF FOUND THEN
        PERFORM gearshift.add_to_periods(held.call, 0, -held.reserved);
    END IF;
    DELETE FROM gearshift.calls WHERE id = unsent AND lapsed RETURNING * INTO earlier;
    IF FOUND THEN
        PERFORM gearshift.add_up(earlier, -1, 0);
    END IF;
END $$;

-- Settle the calls whose leases have run out. After a restart, living machines first get time to renew.
CREATE FUNCTION gearshift.settle(lease interval) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    estimate gearshift.calls;
BEGIN
    IF pg_postmaster_start_time() + lease < clock_timestamp() THEN
        FOR estimate IN SELECT (call).* FROM gearshift.open_calls WHERE expires < now() LOOP
            estimate.lapsed := true;
            PERFORM gearshift.book(estimate);
        END LOOP;
    END IF;
END $$;

-- All that a member does, in one round trip: book, withdraw and renew calls, and then ask for one more.
-- Sending the same message twice has the effect of sending it once. Plans are made once for a connection,
-- and use indexes even while the tables are still small.
CREATE FUNCTION gearshift.exchange(message jsonb) RETURNS jsonb
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET jit = off AS $$
DECLARE
    team gearshift.settings;
    claim jsonb := message->'claim';
    wanted gearshift.calls;
    sent jsonb;
    standings jsonb;
    unspent numeric;
    unreserved numeric;
    needed numeric := (claim->>'least')::numeric;
    amount numeric := (claim->>'most')::numeric;
BEGIN
    -- One exchange runs at a time, so what is read below stays true until the commit.
    PERFORM pg_advisory_xact_lock(hashtext('gearshift'));
    SELECT * INTO STRICT team FROM gearshift.settings;
    IF (message->>'format')::int <> team.format THEN
        RETURN jsonb_build_object('format', team.format);
    END IF;

    FOR sent IN SELECT jsonb_array_elements(message->'closed') LOOP
        PERFORM gearshift.book(gearshift.received(sent, team.zone));
    END LOOP;
    FOR sent IN SELECT jsonb_array_elements(message->'withdrawn') LOOP
        PERFORM gearshift.withdraw((sent #>> '{}')::uuid);
    END LOOP;
    FOR sent IN SELECT jsonb_array_elements(message->'renewed') LOOP
        UPDATE gearshift.open_calls
        SET expires = clock_timestamp() + team.lease, call = jsonb_populate_record(call, sent - 'member')
        WHERE id = (sent->>'id')::uuid;
    END LOOP;
    IF (message->>'settle')::boolean THEN
        PERFORM gearshift.settle(team.lease);
    END IF;

    wanted := gearshift.received(coalesce(claim->'call', '{"age": 0}'), team.zone);
    SELECT jsonb_object_agg(cap.name, ARRAY[cap.amount, coalesce(p.spent, 0), coalesce(p.reserved, 0)]),
        min(cap.amount - coalesce(p.spent, 0)), min(cap.amount - coalesce(p.spent + p.reserved, 0))
    INTO standings, unspent, unreserved
    FROM unnest(
        ARRAY['team_day_usd', 'team_month_usd', 'team_user_day_usd'],
        ARRAY[team.day_cap, team.month_cap, team.user_day_cap],
        gearshift.periods_of(wanted.day, message->>'member')
    ) AS cap (name, amount, period)
    LEFT JOIN LATERAL (SELECT * FROM gearshift.periods WHERE name = cap.period LIMIT 1) p ON true
    WHERE cap.amount IS NOT NULL;

    -- This is the rule of `Claim.share`.
    IF standings IS NOT NULL AND needed IS DISTINCT FROM 0 THEN
        amount := least(amount, unspent);
        IF needed IS NULL OR amount < needed OR amount > unreserved THEN
            amount := NULL;
        END IF;
    END IF;
    IF claim IS NULL THEN
        amount := NULL;
    ELSIF EXISTS (SELECT FROM gearshift.open_calls WHERE id = wanted.id) THEN  -- the first answer was lost
        SELECT reserved INTO amount FROM gearshift.open_calls WHERE id = wanted.id;
    ELSIF amount IS NOT NULL THEN
        INSERT INTO gearshift.open_calls VALUES (wanted.id, amount, clock_timestamp() + team.lease, wanted);
        PERFORM gearshift.add_to_periods(wanted, 0, amount);
    END IF;
    RETURN jsonb_build_object('format', team.format, 'standings', coalesce(standings, '{}'), 'granted', amount);
END $$;

REVOKE ALL ON FUNCTION gearshift.exchange FROM PUBLIC;
