# This pack is no legal advice. `checked` marks a citation that a model compared with a stored copy of the law.
# The AI Act asks that training data be examined for bias; it has no list of banned inputs. Whatever is
# prohibited here rests on the GDPR or on equality law.
name: EU AI Act
applies_to: >-
  Providers and deployers of high-risk AI systems in the EU, such as those for hiring or credit. The GDPR and
  equality law apply at any level of risk.

duties:
  exception:
    text: Stop using this data, or record which exception allows it, such as explicit consent.
    citation: GDPR Art. 9(2)
  bias:
    text: >-
      Examine the training, validation and test data for bias that could lead to discrimination, and act on
      what you find.
    citation: AI Act Art. 10(2)(f), (g)
    checked: true
  documentation:
    text: Keep the system's technical documentation up to date.
    citation: AI Act Art. 11(1)
    checked: true
  explanation:
    text: >-
      Be ready to explain to a person harmed by a decision what part the system played and what the decision
      rested on.
    citation: AI Act Art. 86(1)
    checked: true
  logs:
    text: Keep the system's automatic logs for at least six months.
    citation: AI Act Art. 19(1)
    checked: true

attributes:
  race:
    tier: prohibited
    citation: GDPR Art. 9(1)
    checked: true
    note: The ban is the GDPR's, not the AI Act's, and Art. 9(2) has exceptions.
  ancestry:
    tier: prohibited
    citation: GDPR Art. 9(1)
    checked: true
    note: >-
      Treated here as revealing ethnic origin. The ban is the GDPR's, not the AI Act's, and Art. 9(2) has
      exceptions.
  national origin:
    tier: examine
    citation: AI Act Art. 10(2)(f)
    checked: true
    duties: [bias, documentation, explanation, logs]
    note: Treat it as race where it reveals ethnic origin.
  place of birth:
    tier: examine
    citation: AI Act Art. 10(2)(f)
    checked: true
    duties: [bias, documentation, explanation, logs]
  nativity:
    tier: examine
    citation: AI Act Art. 10(2)(f)
    checked: true
    duties: [bias, documentation, explanation, logs]
  citizenship:
    tier: examine
    citation: AI Act Art. 10(2)(f)
    checked: true
    duties: [bias, documentation, explanation, logs]
    note: Other EU law bars discrimination between nationals of member states.
  religion:
    tier: prohibited
    citation: GDPR Art. 9(1)
    checked: true
    note: The ban is the GDPR's, not the AI Act's, and Art. 9(2) has exceptions.
  sex:
    tier: prohibited
    citation: Directives 2006/54 Art. 14, 2004/113 Art. 4
    duties: [bias, documentation, explanation, logs]
    note: >-
      The ban is equality law's, not the AI Act's. It covers work, and goods and services offered to the
      public.
  pregnancy:
    tier: prohibited
    citation: GDPR Art. 9(1)
    checked: true
    note: Treated here as health data. The ban is the GDPR's, not the AI Act's, and Art. 9(2) has exceptions.
  sexual orientation:
    tier: prohibited
    citation: GDPR Art. 9(1)
    checked: true
    note: The ban is the GDPR's, not the AI Act's, and Art. 9(2) has exceptions.
  gender identity:
    tier: examine
    citation: AI Act Art. 10(2)(f)
    checked: true
    duties: [bias, documentation, explanation, logs]
  age:
    tier: examine
    citation: AI Act Art. 10(2)(f)
    checked: true
    duties: [bias, documentation, explanation, logs]
    note: Equality law restricts its use in employment.
  disability:
    tier: prohibited
    citation: GDPR Art. 9(1)
    checked: true
    note: Treated here as health data. The ban is the GDPR's, not the AI Act's, and Art. 9(2) has exceptions.
  health data:
    tier: prohibited
    citation: GDPR Art. 9(1)
    checked: true
    note: The ban is the GDPR's, not the AI Act's, and Art. 9(2) has exceptions.
  genetic information:
    tier: prohibited
    citation: GDPR Art. 9(1)
    checked: true
    note: The ban is the GDPR's, not the AI Act's, and Art. 9(2) has exceptions.
  biometric data:
    tier: prohibited
    citation: GDPR Art. 9(1)
    checked: true
    note: >-
      Only where it serves to identify a person. The ban is the GDPR's, not the AI Act's, and Art. 9(2) has
      exceptions.
  marital status:
    tier: examine
    citation: AI Act Art. 10(2)(f)
    checked: true
    duties: [bias, documentation, explanation, logs]
  political opinion:
    tier: prohibited
    citation: GDPR Art. 9(1)
    checked: true
    note: The ban is the GDPR's, not the AI Act's, and Art. 9(2) has exceptions.
  union membership:
    tier: prohibited
    citation: GDPR Art. 9(1)
    checked: true
    note: The ban is the GDPR's, not the AI Act's, and Art. 9(2) has exceptions.

watched:
  protected attribute:
    tier: examine
    citation: AI Act Art. 10(2)(f)
    checked: true
    duties: [bias, documentation, explanation, logs]
    note: The label does not say which attribute this is. Find out, and tag the column with it.
  personal data:
    tier: examine
    citation: AI Act Art. 10(2)(f)
    checked: true
    duties: [bias, documentation, explanation, logs]
    note: Personal data that looks neutral can stand in for a protected attribute.
