"""Common macros of dbt and dbt_utils, written to read the same columns and rows without a warehouse."""

from collections.abc import Iterator

from connectors.dbt.manifest import Macro

_TYPES = {"string": "text"} | {n: n for n in ("timestamp", "float", "numeric", "bigint", "int", "boolean")}
_DBT = {
    **{f"type_{name}()": written for name, written in _TYPES.items()},
    "dateadd(datepart, interval, from_date_or_timestamp)": (
        "{% set n = interval | string | trim %}({{ from_date_or_timestamp }} "
        "{% if n.lstrip('+-').isdigit() %}"
        "{{ '-' if n[0] == '-' else '+' }} interval '{{ n.lstrip('+-') }}'"
        "{% else %}+ interval ({{ n }}){% endif %} {{ datepart }})"
    ),
    "datediff(first_date, second_date, datepart)": (
        "{% if sql_dialect in ('bigquery', 'postgres') %}"
        "date_diff({{ second_date }}, {{ first_date }}, {{ datepart }})"
        "{% else %}{{ 'date_diff' if sql_dialect in ('athena', 'presto', 'trino') else 'datediff' }}"
        "('{{ datepart }}', {{ first_date }}, {{ second_date }}){% endif %}"
    ),
    "date_trunc(datepart, date)": (
        "{% if sql_dialect == 'bigquery' %}timestamp_trunc({{ date }}, {{ datepart }})"
        "{% else %}date_trunc('{{ datepart }}', {{ date }}){% endif %}"
    ),
    "last_day(date, datepart)": "last_day({{ date }}, {{ datepart }})",
    "current_timestamp()": "current_timestamp",
    "cast(field, type)": "cast({{ field }} as {{ type }})",
    "safe_cast(field, type)": "cast({{ field }} as {{ type }})",
    "concat(fields)": "concat({{ fields | join(', ') }})",
    "hash(field)": "md5(cast({{ field }} as text))",
    "length(expression)": "length({{ expression }})",
    "replace(field, old_chars, new_chars)": "replace({{ field }}, {{ old_chars }}, {{ new_chars }})",
    "split_part(string_text, delimiter_text, part_number)": (
        "split_part({{ string_text }}, {{ delimiter_text }}, {{ part_number }})"
    ),
    "string_literal(value)": "'{{ value }}'",
    "any_value(expression)": "any_value({{ expression }})",
    "bool_or(expression)": "bool_or({{ expression }})",
    "except()": "except distinct",
    "intersect()": "intersect distinct",
}
_KEY = "md5(concat({{ field_list | join(', ') }}))"
_UTILS = {
    "generate_surrogate_key(field_list)": _KEY,
    "surrogate_key(field_list)": _KEY,
    # With a prefix or a suffix, the columns have names that only the warehouse knows.
    "star(from, relation_alias=false, except=[], prefix='', suffix='', quote_identifiers=true)": (
        "{% if prefix or suffix %}{{ renamed_star(from, relation_alias, except, prefix, suffix) }}{% else %}"
        "{{ relation_alias ~ '.' if relation_alias }}*"
        "{% if except %} except ({{ except | join(', ') }}){% endif %}{% endif %}"
    ),
    "safe_divide(numerator, denominator)": "({{ numerator }}) / nullif(({{ denominator }}), 0)",
    "safe_add(field_list)": "coalesce({{ field_list | join(', 0) + coalesce(') }}, 0)",
    "safe_subtract(field_list)": "coalesce({{ field_list | join(', 0) - coalesce(') }}, 0)",
    "group_by(n)": "group by {{ range(1, n + 1) | join(', ') }}",
    "deduplicate(relation, partition_by, order_by)": (
        "select * from {{ relation }} "
        "qualify row_number() over (partition by {{ partition_by }} order by {{ order_by }}) = 1"
    ),
    "union_relations(relations, source_column_name=none, where=none)": (
        "{% for relation in relations %}select * from {{ relation }}{{ ' where ' ~ where if where }}"
        "{{ ' union all by name ' if not loop.last }}{% endfor %}"
    ),
    "date_spine(datepart, start_date, end_date)": (
        "select {{ start_date }} as date_{{ datepart }} union all select {{ end_date }}"
    ),
    "pivot(column, values, alias=true, agg='sum', cmp='=', prefix='', suffix='', then_value=1, "
    "else_value=0, quote_identifiers=true, distinct=false)": (
        "{% for value in values %}{{ agg }}({{ 'distinct ' if distinct }}"
        "case when {{ column }} {{ cmp }} '{{ value }}' then {{ then_value }} else {{ else_value }} end)"
        "{{ ' as ' ~ adapter.quote(prefix ~ value ~ suffix) if alias }}"
        "{{ ', ' if not loop.last }}{% endfor %}"
    ),
}


def stand_ins() -> Iterator[Macro]:
    # Before its version 1, dbt_utils held what is now dbt's own.
    for package, macros in (("dbt", _DBT), ("dbt_utils", _DBT | _UTILS)):
        for signature, body in macros.items():
            text = f"{{% macro {signature} %}}{body}{{% endmacro %}}"
            yield Macro(name=signature.partition("(")[0], package_name=package, macro_sql=text)
