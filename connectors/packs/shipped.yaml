# The shipped packs in `laws/`, and their other names. Case and punctuation do not count.
employment_us: [us employment, employment, title vii, eeoc]
ecoa: [equal credit opportunity act, regulation b, reg b, us ecoa, ecoa us]
canada: [chra, canadian, canadian human rights act]
eu_ai_act: [eu, ai act, eu ai, aia]
