def model(dbt, session):
    return dbt.ref("events").project("id, amount * 2 as score")
