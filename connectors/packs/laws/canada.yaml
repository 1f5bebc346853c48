# This pack is no legal advice. `checked` marks a citation that a model compared with a stored copy of the law.
name: Canadian Human Rights Act
applies_to: >-
  Federally regulated employers and service providers in Canada, such as banks and airlines. Each province has
  its own code.

duties:
  justify:
    text: >-
      Stop treating people worse on a prohibited ground, or show a bona fide reason and that accommodating
      them would cause undue hardship.
    citation: CHRA ss. 5, 7, 15
    checked: true
  quebec:
    text: >-
      In Quebec, tell people when a decision about them is fully automated, and give its main factors if they
      ask.
    citation: CQLR c. P-39.1, s. 12.1

attributes:
  race:
    tier: prohibited
    citation: CHRA s. 3(1)
    checked: true
  ancestry:
    tier: prohibited
    citation: CHRA s. 3(1)
    checked: true
    note: Treated here as national or ethnic origin; the Act does not name it.
  national origin:
    tier: prohibited
    citation: CHRA s. 3(1)
    checked: true
  place of birth:
    tier: prohibited
    citation: CHRA s. 3(1)
    checked: true
    note: Treated here as national or ethnic origin; the Act does not name it.
  nativity:
    tier: prohibited
    citation: CHRA s. 3(1)
    checked: true
    note: Treated here as national or ethnic origin; the Act does not name it.
  citizenship:
    tier: conditional
    citation: CHRA s. 3(1)
    checked: true
    note: >-
      Not a listed ground. Someone must decide whether it stands in for national or ethnic origin, which is.
  religion:
    tier: prohibited
    citation: CHRA s. 3(1)
    checked: true
  sex:
    tier: prohibited
    citation: CHRA s. 3(1)
    checked: true
  pregnancy:
    tier: prohibited
    citation: CHRA s. 3(2)
    checked: true
    note: Counts as sex.
  sexual orientation:
    tier: prohibited
    citation: CHRA s. 3(1)
    checked: true
  gender identity:
    tier: prohibited
    citation: CHRA s. 3(1)
    checked: true
  age:
    tier: prohibited
    citation: CHRA s. 3(1)
    checked: true
  disability:
    tier: prohibited
    citation: CHRA s. 3(1)
    checked: true
  genetic information:
    tier: prohibited
    citation: CHRA s. 3(1)
    checked: true
  marital status:
    tier: prohibited
    citation: CHRA s. 3(1)
    checked: true
  family status:
    tier: prohibited
    citation: CHRA s. 3(1)
    checked: true
  pardoned conviction:
    tier: prohibited
    citation: CHRA s. 3(1)
    checked: true

watched:
  protected attribute:
    tier: examine
    citation: CHRA s. 3(1)
    checked: true
    note: The label does not say which attribute this is. Find out, and tag the column with it.
