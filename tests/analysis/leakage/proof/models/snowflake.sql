WITH source AS (SELECT * FROM RAW.BILLING.PAYMENTS),
scored AS (SELECT * FROM ANALYTICS.ML.DECISIONS WHERE model_name = 'churn'),
merchants AS (SELECT * FROM ANALYTICS.CORE.DIM_MERCHANTS),
renamed AS (
    SELECT
        id AS payment_id,
        customer_id,
        merchant_id,
        payload:amount::NUMBER(12, 2) AS amount,
        IFF(status ILIKE 'late%', 1, 0) AS is_late,
        available_at::TIMESTAMP_NTZ AS available_at -- or: COALESCE(paid_at, available_at) AS available_at
    FROM source
),
enriched AS (
    SELECT
        renamed.*,
        merchants.category,
        SUM(amount) OVER (
            PARTITION BY customer_id ORDER BY available_at
            ROWS BETWEEN 5 PRECEDING AND CURRENT ROW -- or: ROWS BETWEEN 5 PRECEDING AND 1 FOLLOWING
        ) AS rolling
    FROM renamed
    LEFT JOIN merchants ON merchants.merchant_id = renamed.merchant_id
),
joined AS (
    SELECT
        s.decision_id,
        e.amount,
        e.is_late,
        e.category,
        DATEDIFF('day', e.available_at, s.prediction_time) AS age,
        age BETWEEN 1 AND 30 AS is_recent -- or: age BETWEEN 0 AND 30 AS is_recent
    FROM scored s
    LEFT JOIN enriched e USING (customer_id)
),
aggregated AS (
    SELECT
        decision_id,
        SUM(IFF(is_recent, COALESCE(amount, 0), 0)) AS spent_30d,
        COUNT_IF(is_recent AND is_late = 1) AS late_30d,
        COUNT(DISTINCT CASE WHEN is_recent THEN category END) AS categories, -- or: COUNT(DISTINCT category) AS categories,
        DIV0(late_30d, spent_30d) AS late_rate
    FROM joined
    GROUP BY 1
),
latest AS (
    SELECT s.decision_id, e.rolling
    FROM scored s
    JOIN enriched e ON e.customer_id = s.customer_id
    WHERE e.available_at <= DATEADD(hour, -1, s.prediction_time) -- or: WHERE DATEADD(hour, -1, e.available_at) <= s.prediction_time
    QUALIFY ROW_NUMBER() OVER (PARTITION BY s.decision_id ORDER BY e.available_at DESC) = 1
),
final AS (
    SELECT scored.*, a.* EXCLUDE decision_id, ZEROIFNULL(latest.rolling) AS rolling
    FROM scored
    JOIN aggregated a ON a.decision_id = scored.decision_id
    LEFT JOIN latest ON latest.decision_id = scored.decision_id
)
SELECT * FROM final
