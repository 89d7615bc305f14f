# The settings of `make demo`: paragraphs of the State of the Union addresses.
report_title: State of the Union addresses
levels: [8, 32]
title_column: title
count_titles: false  # A title here is a president's name and a year, which say nothing of the subject.
date_column: year
modalities:
  president:
    weight: 0.01     # Enough to say whose topic it is, too little to make topics of presidents.
    separator: none  # A cell is one name, even with a comma in it.
