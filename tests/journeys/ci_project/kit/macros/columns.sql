{% macro all_but(relation, left_out) %}
    {% if execute %}
        {{ adapter.get_columns_in_relation(relation) | map(attribute='name') | reject('in', left_out) | join(', ') }}
    {% endif %}
{% endmacro %}

{% macro euros(cents) %}round({{ cents }} / 100, 2){% endmacro %}
