# This pack is no legal advice. `checked` marks a citation that a model compared with a stored copy of the law.
name: Equal Credit Opportunity Act
applies_to: US creditors, in every part of a credit transaction.

duties:
  reasons:
    text: >-
      Be ready to give each applicant who is refused credit the specific main reasons; a low score alone is
      not one.
    citation: 12 CFR 1002.9(b)(2)
    checked: true
  records:
    text: Keep each consumer application, and what was used to judge it, for 25 months.
    citation: 12 CFR 1002.12(b)
  scoring:
    text: >-
      Show that the scoring system is empirically derived and statistically sound, and that age never counts
      against elderly applicants.
    citation: 15 USC 1691(b)(3)
    checked: true

attributes:
  race:
    tier: prohibited
    citation: 15 USC 1691(a)(1)
    checked: true
    duties: [reasons, records]
  ancestry:
    tier: prohibited
    citation: 15 USC 1691(a)(1)
    checked: true
    duties: [reasons, records]
    note: Treated here as national origin; the Act does not name it.
  national origin:
    tier: prohibited
    citation: 15 USC 1691(a)(1)
    checked: true
    duties: [reasons, records]
  place of birth:
    tier: prohibited
    citation: 15 USC 1691(a)(1)
    checked: true
    duties: [reasons, records]
    note: Treated here as national origin; the Act does not name it.
  nativity:
    tier: prohibited
    citation: 15 USC 1691(a)(1)
    checked: true
    duties: [reasons, records]
    note: Treated here as national origin; the Act does not name it.
  citizenship:
    tier: conditional
    citation: 12 CFR 1002.6(b)(7)
    duties: [reasons, records]
    note: >-
      A creditor may weigh immigration status as it bears on repayment, but not as a stand-in for national
      origin.
  religion:
    tier: prohibited
    citation: 15 USC 1691(a)(1)
    checked: true
    duties: [reasons, records]
  sex:
    tier: prohibited
    citation: 15 USC 1691(a)(1)
    checked: true
    duties: [reasons, records]
  age:
    tier: conditional
    citation: 15 USC 1691(b)(3)
    checked: true
    duties: [scoring, reasons, records]
    note: >-
      Allowed in a sound scoring system that does not disadvantage the elderly, which Regulation B takes as 62
      and over.
  marital status:
    tier: prohibited
    citation: 15 USC 1691(a)(1)
    checked: true
    duties: [reasons, records]
  public assistance:
    tier: prohibited
    citation: 15 USC 1691(a)(2)
    checked: true
    duties: [reasons, records]
    note: >-
      The source of the income must not count against the applicant. Its amount, and whether it will last, may
      be considered.

watched:
  protected attribute:
    tier: examine
    citation: 15 USC 1691(a)
    checked: true
    duties: [reasons, records]
    note: The label does not say which attribute this is. Find out, and tag the column with it.
