# This pack is no legal advice. `checked` marks a citation that a model compared with a stored copy of the law.
name: US employment law
applies_to: >-
  US employers' decisions on hiring, pay, promotion and dismissal. Federal law only; small employers may be
  exempt.

duties:
  impact:
    text: Keep records that show how the selection procedure affects each race, sex and ethnic group.
    citation: 29 CFR 1607.4(A)
    checked: true
  records:
    text: Keep applications and other personnel records for at least a year, and until any charge is settled.
    citation: 29 CFR 1602.14

attributes:
  race:
    tier: prohibited
    citation: 42 USC 2000e-2(a)
    checked: true
  ancestry:
    tier: prohibited
    citation: 29 CFR 1606.1
    checked: true
    note: The EEOC reads national origin to include where a person or their ancestors come from.
  national origin:
    tier: prohibited
    citation: 42 USC 2000e-2(a)
    checked: true
  place of birth:
    tier: prohibited
    citation: 29 CFR 1606.1
    checked: true
    note: The EEOC reads national origin to include where a person or their ancestors come from.
  nativity:
    tier: prohibited
    citation: 29 CFR 1606.1
    checked: true
    note: The EEOC reads national origin to include where a person or their ancestors come from.
  citizenship:
    tier: prohibited
    citation: 8 USC 1324b(a)
    checked: true
    duties: [records]
    note: >-
      Covers hiring and dismissal of citizens, refugees, asylees and many permanent residents, unless a law or
      government contract requires citizenship.
  religion:
    tier: prohibited
    citation: 42 USC 2000e-2(a)
    checked: true
    duties: [records]
  sex:
    tier: prohibited
    citation: 42 USC 2000e-2(a)
    checked: true
  pregnancy:
    tier: prohibited
    citation: 42 USC 2000e(k)
    note: Counts as sex.
  sexual orientation:
    tier: prohibited
    citation: Bostock v. Clayton County, 590 U.S. 644
    duties: [records]
    note: The Supreme Court held that dismissal on this ground is because of sex.
  gender identity:
    tier: prohibited
    citation: Bostock v. Clayton County, 590 U.S. 644
    duties: [records]
    note: The Supreme Court held that dismissal on this ground is because of sex.
  age:
    tier: prohibited
    citation: 29 USC 623(a)
    checked: true
    duties: [records]
    note: Protects people aged 40 and over.
  disability:
    tier: prohibited
    citation: 42 USC 12112(a)
    checked: true
    duties: [records]
  genetic information:
    tier: prohibited
    citation: 42 USC 2000ff-1(a)
    checked: true
    duties: [records]
  military service:
    tier: prohibited
    citation: 38 USC 4311(a)
    checked: true
    duties: [records]
    note: Service must not count against a person. A preference for veterans is another matter.
  marital status:
    tier: examine
    citation: 42 USC 2000e-2(a)
    checked: true
    note: Title VII does not list it, but it can stand in for sex, and many states protect it.

watched:
  protected attribute:
    tier: examine
    citation: 42 USC 2000e-2(a)
    checked: true
    note: The label does not say which attribute this is. Find out, and tag the column with it.
