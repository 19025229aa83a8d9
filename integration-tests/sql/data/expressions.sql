-- One expression a line. One that begins with ! must fail.

-- Whole numbers
1 + 2 * 3
7 / 2
-7 / 2
-7 % 3
2 ^ 10
! 1 / 0
! 1 % 0
! 2147483647 + 1
2147483647::bigint + 1
! 9223372036854775807 + 1
! (-9223372036854775807 - 1) / -1
(-9223372036854775807 - 1) % -1
! 32767::smallint + 1::smallint
! abs(-2147483647 - 1)
abs(-5)
5 & 3
5 | 3
5 # 3
~5
1 << 4
-16 >> 2
mod(17, 5)
div(17, 5)
div(-7.5, 0.4)
1 << 31
sign(-3)
to_hex(255)
'12' + 1
! 'twelve' + 1
' 12 '::int
! '1.5'::int
1.5::int
2.5::int
(-2.5)::int
2.5::float8::int
3.5::float8::int
! 1e10::int
true::int
1::boolean

-- numeric
1.10 + 2.205
1.10 * 2.20
1.00 / 3
10 / 4.0
100000 / 3.0
0.001 / 7
123456789.123 / 0.07
7.5 % 2
-7.5 % 2
round(2.5)
round(-2.5)
round(1234.5678, 2)
round(1234.5678, -2)
round(4e37, -38)
round(6e37, -39)
round(1.5, 3)
trunc(1234.5678, 2)
trunc(-1.9)
ceil(-1.2)
ceiling(1.2)
floor(-1.2)
abs(-1.20)
sign(-1.20)
trim_scale(1.2300)
1.005::numeric(5, 2)
! 1000::numeric(5, 2)
'1e3'::numeric
'1.5e-3'::numeric
1.0 = 1.00
0.1 + 0.2 = 0.3
12345678901234567890123 + 1
0.1::float8::numeric
(1::float8 / 3)::numeric
! 1.0 / 0
greatest(1, 2.5, NULL)
least(NULL::int, NULL)

-- Floats
0.1::float8 + 0.2::float8
1e15::float8
1e16::float8
1e-5::float8
123456.789::real
1234567::real
0.1::real + 0.2::real
0.1::real::float8
'NaN'::float8 > 'Infinity'::float8
'NaN'::float8 = 'NaN'::float8
'-inf'::float8
-0.0::float8 = 0
! 1e308::float8 * 10
! 1e-300::float8 * 1e-300::float8
! 1e-300::float8 / 1e300::float8
! SELECT sum(3e38::real) FROM generate_series(1, 2)
! 1::float8 / 0
sqrt(2::float8)
! sqrt(-1::float8)
cbrt(27::float8)
power(2::float8, 0.5)
ln(10::float8)
! ln(0::float8)
log(1000::float8)
exp(1::float8)
round(2.5::float8)
floor(-0.5::float8)
pi()
degrees(pi())
sin(1)
atan2(1, 2)
! asin(2)

-- NULL and conditions
NULL::int + 1
NULL = NULL
NULL IS NOT DISTINCT FROM NULL
1 IS DISTINCT FROM NULL
true OR NULL
false AND NULL
true AND NULL
NOT NULL::boolean
NULL::boolean IS UNKNOWN
NULL::boolean IS NOT TRUE
1 IN (1, NULL)
2 IN (1, NULL)
2 NOT IN (1, NULL)
2 NOT IN (1, 3)
2 BETWEEN 3 AND 1
2 BETWEEN SYMMETRIC 3 AND 1
2 BETWEEN NULL AND 1
CASE WHEN NULL THEN 1 ELSE 2 END
CASE 2 WHEN 1 THEN 'a' WHEN 2 THEN 'b' END
CASE NULL::int WHEN NULL THEN 1 END
CASE WHEN 1 = 1 THEN 1 ELSE 2.50 END
coalesce(NULL, NULL, 3)
nullif(1, 1)
nullif('a', 'b')
(1, 2) < (1, 3)
(1, NULL) = (2, 3)
(1, NULL) = (1, 3)
(1, 2) IN ((1, 2), (3, 4))
ROW(1, NULL) IS NULL
ROW(1, NULL) IS NOT NULL
ROW(NULL::int, NULL::int) IS NULL
ROW(1, 'a b', NULL, '', 'x"y')
'yes'::boolean
'OFF'::boolean
! 'perhaps'::boolean
! 1 AND true
! 1 = 'a'::text

-- Text
'a' || 'b' || NULL
'a' || 1
1.50 || 'a'
'a' || true
concat('a', NULL, 1, true)
concat_ws('-', 'a', NULL, 2)
length('héllo')
char_length('日本語')
octet_length('héllo')
upper('abc')
lower('ABC')
initcap('hello wORLD-wide 2nd')
substring('héllo' FROM 2 FOR 3)
substring('hello' FROM 0 FOR 3)
substring('hello' FROM -5)
! substring('hello' FROM 1 FOR -1)
substring('hello' FROM 'l+')
substring('hello' FROM 'e(l)')
substr('hello', 10)
left('héllo', 2)
left('hello', -2)
right('héllo', 4)
right('hello', -2)
position('l' IN 'héllo')
strpos('hello', '')
strpos('hello', 'z')
trim('  a  ')
trim(BOTH 'xé' FROM 'xéaéx')
trim(LEADING FROM '  a ')
rtrim('axx', 'x')
lpad('é', 4, 'ab')
rpad('hello', 3)
lpad('a', 3, '')
repeat('ab', 3)
repeat('ab', -1)
reverse('héllo')
replace('aaa', 'aa', 'b')
replace('abc', '', 'x')
translate('héllo', 'él', 'e')
overlay('hello' PLACING 'XY' FROM 2 FOR 3)
split_part('a,b,c', ',', 2)
split_part('a,b,c', ',', -1)
split_part('a,b,c', ',', 9)
! split_part('a', ',', 0)
starts_with('hello', 'he')
ascii('é')
chr(233)
! chr(0)
md5('a')
'abcdef'::varchar(3)
'a' < 'B'
'' < 'a'
'abc' LIKE 'a_c'
'aéc' LIKE 'a_c'
'a%c' LIKE 'a\%c'
'abc' LIKE 'a\%c'
'a%c' LIKE 'a!%c' ESCAPE '!'
'a.c' LIKE 'a.c'
'abc' LIKE 'a.c'
E'a\nc' LIKE 'a%'
'ABC' ILIKE 'a%'
'abc' NOT LIKE '%b'
! 'abc' LIKE 'ab\'
'abc' ~ '^a.c$'
E'a\nc' ~ '^a.c$'
'ABC' ~* 'b'
'abc' !~ '\d'
! 'abc' ~ '('
regexp_replace('a1b22', '\d+', '#')
regexp_replace('a1b22', '\d+', '#', 'g')
regexp_replace('a1b22', '([a-z])(\d+)', '\2\1\&', 'g')
regexp_replace('abc', 'x*', '-', 'g')
regexp_replace('aBc', 'b', 'x', 'i')
regexp_match('key=value', '(\w+)=(\w+)')
regexp_match('abc', 'x')
regexp_match('abc', '(x)?b')
regexp_match('abcd', 'a|ab|abc')
regexp_like('abc', 'B', 'i')
regexp_count('banana', 'an')
regexp_substr('a12b', '\d+')
regexp_split_to_array('a  b c', '\s+')
regexp_split_to_array('abc', '')
string_to_array('a,,b', ',')
string_to_array('', ',')
string_to_array('abc', NULL)
string_to_array('abc', '')

-- Bytes
'\x01ff'::bytea
'abc'::bytea || '\x00'::bytea
length('\x01ff'::bytea)
encode('abc', 'base64')
encode('\x01ff', 'hex')
decode('YWJj', 'base64')
! decode('zz', 'hex')
convert_from('\xc3a9', 'UTF8')
! convert_from('\xff', 'UTF8')
convert_to('é', 'UTF8')
sha256('a')

-- Dates and times
DATE '2024-02-29' + 1
DATE '2024-03-01' - DATE '2024-02-01'
! DATE '2023-02-29'
DATE '2024-01-31' + INTERVAL '1 month'
DATE '2024-01-31' + TIME '10:30'
TIMESTAMP '2024-01-31 10:00:00.5' - TIMESTAMP '2023-12-30 11:00'
TIMESTAMPTZ '2024-03-31 01:30:00+02'
TIMESTAMPTZ '2024-03-31T01:30:00.123456Z'
TIMESTAMPTZ '2024-03-31 01:30:00 Europe/Berlin'
TIMESTAMPTZ '2024-03-31 01:30:00Z' AT TIME ZONE 'Europe/Berlin'
TIMESTAMP '2024-03-31 02:30:00' AT TIME ZONE 'Europe/Berlin'
TIMESTAMP '2024-10-27 02:30:00' AT TIME ZONE 'Europe/Berlin'
TIMESTAMPTZ '2080-07-01 00:00Z' AT TIME ZONE 'America/New_York'
! TIMESTAMP '2024-01-01' AT TIME ZONE 'Europe/Nowhere'
TIMESTAMP '1969-12-31 23:59:59.5'::date
TIMESTAMP '1969-12-31 23:59:59.5'::time
DATE '2024-01-01' < TIMESTAMP '2024-01-01 00:00:01'
TIME '23:30' + INTERVAL '1 hour'
TIME '10:00' - TIME '11:30:15'
date_trunc('hour', TIMESTAMP '2024-05-17 13:45:10')
date_trunc('week', TIMESTAMP '2024-05-19 13:45:10')
date_trunc('quarter', TIMESTAMPTZ '2024-05-17 13:45:10Z')
date_trunc('day', TIMESTAMPTZ '2024-03-31 12:00Z', 'Europe/Berlin')
date_trunc('hour', TIMESTAMPTZ '2024-10-27 00:30Z', 'Europe/Berlin')
date_trunc('hour', TIMESTAMPTZ '2024-10-27 01:30Z', 'Europe/Berlin')
date_trunc('month', DATE '2024-05-17')
date_trunc('second', TIMESTAMP '1969-12-31 23:59:59.5')
! date_trunc('fortnight', TIMESTAMP '2024-05-17')
date_bin('15 minutes', TIMESTAMP '2024-05-17 13:44:10', TIMESTAMP '2030-01-01')
extract(year FROM DATE '2024-05-17')
extract(dow FROM DATE '2024-05-19')
extract(isodow FROM DATE '2024-05-19')
extract(doy FROM DATE '2024-12-31')
extract(week FROM DATE '2021-01-03')
extract(isoyear FROM DATE '2021-01-03')
extract(quarter FROM TIMESTAMP '2024-05-17')
extract(second FROM TIMESTAMP '2024-05-17 13:45:10.25')
extract(milliseconds FROM TIMESTAMP '2024-05-17 13:45:10.25')
extract(epoch FROM TIMESTAMPTZ '2024-05-17 13:45:10.25Z')
extract(epoch FROM DATE '2024-05-17')
extract(epoch FROM INTERVAL '1 year 1 month 1 day 1.5 seconds')
extract(hour FROM INTERVAL '30 hours')
extract(minute FROM TIME '10:42')
! extract(hour FROM DATE '2024-05-17')
date_part('second', TIMESTAMP '2024-05-17 13:45:10.25')
to_char(TIMESTAMP '2024-05-07 13:05:09.123456', 'YYYY-MM-DD HH24:MI:SS.MS US')
to_char(TIMESTAMP '2024-05-07 00:05:09', 'FMDay, FMDD FMMonth YY HH12:MI am')
to_char(TIMESTAMP '2024-05-07 13:05:09', 'Dy DY Mon MON Month Day "Q"Q IW IYYY DDD D ID')
to_char(TIMESTAMPTZ '2024-05-07 13:05:09Z', 'HH:MI PM')
to_char(DATE '2024-05-07', 'DD.MM.YYYY')
to_char(1234.5, '9,999.00')
to_char(-0.5, '990.99')
to_char(12, 'FM0000')
to_date('17.05.2024', 'DD.MM.YYYY')
to_timestamp('2024-05-17 01:02 PM', 'YYYY-MM-DD HH12:MI AM')
! to_date('31.02.2024', 'DD.MM.YYYY')
to_timestamp(1700000000.5)
make_date(2024, 2, 29)
make_timestamp(2024, 2, 29, 1, 2, 3.5)

-- Intervals
INTERVAL '1 year 2 months 3 days 04:05:06.7'
INTERVAL '1.5 days'
INTERVAL '1.5 months'
INTERVAL '90 minutes'
INTERVAL '-1 day 2 hours'
INTERVAL '2 weeks ago'
INTERVAL 'P1Y2M3DT4H5M6S'
INTERVAL '5' SECOND
INTERVAL '0'
INTERVAL '250 ms'
! INTERVAL 'soon'
INTERVAL '1 month' = INTERVAL '30 days'
INTERVAL '1 day' > INTERVAL '23 hours'
INTERVAL '1 month 1 day' * 1.5
INTERVAL '1 day' / 7
-INTERVAL '1 day 1 hour'
INTERVAL '1 day' - INTERVAL '1 hour'

-- Arrays
ARRAY[1, 2, NULL]
ARRAY[1, 2.5]
ARRAY['a b', '', 'NULL', 'x"y', 'z']
'{1, 2,NULL}'::int[]
'{"a,b",c}'::text[]
! '{1,x}'::int[]
ARRAY[]::int[]
(ARRAY[10, 20, 30])[2]
(ARRAY[10, 20, 30])[0]
(ARRAY[10, 20, 30])[2:]
(ARRAY[10, 20, 30])[5:9]
ARRAY[1, 2] || 3
0 || ARRAY[1, 2]
ARRAY[1] || ARRAY[2]
ARRAY[1] || NULL::int[]
ARRAY[1, 2] < ARRAY[1, 2, 0]
ARRAY[1, NULL] = ARRAY[1, NULL]
ARRAY[1, 2, 3] @> ARRAY[3, 1]
ARRAY[1] <@ ARRAY[2]
ARRAY[1, 2] && ARRAY[2, 3]
2 = ANY (ARRAY[1, 2])
3 = ANY (ARRAY[1, NULL])
3 > ALL (ARRAY[]::int[])
2 = ANY ('{1,2}')
cardinality(ARRAY[1, NULL])
array_length(ARRAY[]::int[], 1)
array_position(ARRAY['a', NULL], NULL)
array_remove(ARRAY[1, 2, 1], 1)
array_append(ARRAY[1], 2)
array_to_string(ARRAY[1, NULL, 2], '-')
ARRAY[1.5, 2.5]::int[]

-- JSON
'{"b": 1, "aa": [true, null], "a": "x\u00e9\n", "b": 2.50}'::jsonb
'1e2'::jsonb
! '{"a": }'::jsonb
'{"a": {"b": [1, 2]}}'::jsonb -> 'a' -> 'b' -> -1
'{"a": "x"}'::jsonb ->> 'a'
'{"a": null}'::jsonb ->> 'a'
'{"a": null}'::jsonb -> 'a'
'{"a": 1}'::jsonb -> 'z'
'[1, 2]'::jsonb -> 'a'
'{"a": {"b": [1, 2]}}'::jsonb #> '{a,b,0}'
'{"a": {"b": "c"}}'::jsonb #>> '{a,b}'
('{"a": [5]}'::jsonb)['a'][0]
('{"a": 1.5}'::jsonb -> 'a')::numeric
('{"a": true}'::jsonb -> 'a')::boolean
! ('{"a": "1"}'::jsonb -> 'a')::int
'{"a": 1.0}'::jsonb = '{"a": 1}'::jsonb
'{"a": 1, "b": [1, 2]}'::jsonb @> '{"b": [2]}'
'{"a": 1}'::jsonb ? 'a'
'{"a": 1}'::jsonb || '{"b": 2}'::jsonb
'{"a": 1, "b": 2}'::jsonb - 'a'
jsonb_typeof('[1]')
jsonb_array_length('[1, [2, 3]]')
! jsonb_array_length('{}')
jsonb_extract_path_text('{"a": {"b": 1}}', 'a', 'b')
jsonb_build_object('n', 1, 't', 'x', 'none', NULL, 'at', TIMESTAMPTZ '2024-05-17 13:45Z')
jsonb_build_array(1, 'a', ARRAY[1.50])
to_jsonb(ROW(1, 'a'))
to_jsonb('a"b'::text)

-- Rows from functions, and aggregates
SELECT sum(n) FROM generate_series(1, 10, 3) AS n
SELECT array_agg(x || i ORDER BY i DESC) FROM unnest(ARRAY['a', 'b']) WITH ORDINALITY AS u(x, i)
SELECT string_agg(key || '=' || value, ' ' ORDER BY key) FROM jsonb_each_text('{"a": 1, "b": "x"}')
SELECT sum(value::int) FROM jsonb_array_elements('[1, 2]')
SELECT count(*) FROM string_to_table('a b  c', ' ')
SELECT count(*) FROM generate_series(1, 0)
SELECT sum(CASE WHEN n = 0 THEN 1 ELSE 10 / n END) FROM generate_series(0, 2) AS n
SELECT sum(n) FROM generate_series(1, 0) AS n
SELECT avg(n) FROM generate_series(1, 4) AS n
SELECT avg(n::float8) FROM generate_series(1, 4) AS n
SELECT avg(x) FROM (VALUES (1.5), (2.25), (NULL), (7)) AS v(x)
SELECT sum(x) FROM (VALUES (1.5), (2.250)) AS v(x)
SELECT sum(x) FROM (VALUES (9223372036854775807), (9223372036854775807)) AS v(x)
SELECT avg(x) FROM (VALUES (INTERVAL '1 day'), (INTERVAL '1 hour')) AS v(x)
SELECT max(x) FROM (VALUES (ARRAY[1, 2]), (ARRAY[2])) AS v(x)
SELECT variance(n) FROM generate_series(1, 7) AS n
SELECT round(stddev(n), 10) FROM generate_series(1, 7) AS n
SELECT var_pop(n::float8) FROM generate_series(1, 4) AS n
SELECT stddev(n) FROM generate_series(1, 1) AS n
SELECT percentile_cont(0.3) WITHIN GROUP (ORDER BY n) FROM generate_series(1, 5) AS n
SELECT percentile_disc(0.3) WITHIN GROUP (ORDER BY n DESC) FROM generate_series(1, 5) AS n
SELECT jsonb_agg(n ORDER BY n DESC) FROM generate_series(1, 3) AS n
SELECT array_agg(DISTINCT n % 2) FROM generate_series(1, 5) AS n
SELECT count(DISTINCT x) FROM (VALUES (1.0), (1.00), (2)) AS v(x)
SELECT count(DISTINCT x) FROM (VALUES (0::float8), ('-0'), ('NaN'), ('NaN')) AS v(x)
SELECT count(*) FROM (VALUES (1), (NULL)) AS a(x) FULL JOIN (VALUES (1), (NULL)) AS b(x) USING (x)
SELECT n FROM generate_series(1, 5) AS n ORDER BY n DESC LIMIT 1 OFFSET 1
! SELECT n FROM generate_series(1, 5) AS n
