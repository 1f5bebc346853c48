{% macro to_euros(column) -%}
    {{ rounded(column ~ ' / 100') }}
{%- endmacro %}

{% macro rounded(amount, digits=2) -%}
    round({{ amount }}, {{ digits }})
{%- endmacro %}

{% macro payment_methods() %}
    {{ return(['card', 'coupon']) }}
{% endmacro %}
