<?xml version="1.0" encoding="UTF-8"?>
<!-- FICTIONAL. Written for the demo: the study, its places and its figures are invented. -->
<article article-type="research-article" xmlns:xlink="http://www.w3.org/1999/xlink">
  <front>
    <journal-meta><journal-title-group><journal-title>Fictional sample articles</journal-title></journal-title-group></journal-meta>
    <article-meta>
      <title-group><article-title>[Fictional] Measles in the schools of Tessaly county</article-title></title-group>
    </article-meta>
  </front>
  <body>
    <sec>
      <title>Introduction</title>
      <p>Measles is a highly contagious viral disease that spreads through the air. We studied an outbreak among the pupils of four schools in Tessaly county.</p>
    </sec>
    <sec>
      <title>Methods</title>
      <p>We read the vaccination records of 1,200 pupils and interviewed the parents of every case. Blood tests confirmed each case.</p>
    </sec>
    <sec>
      <title>Results</title>
      <p>Two-dose vaccine coverage was 97% at Alder school, 91% at Birch school, 84% at Cedar school and 62% at Dunmore school. Dunmore school had 48 cases, Cedar school had 15 cases, Birch school had 5 cases and Alder school had no case.</p>
      <p>Pupils with two vaccine doses had a far lower risk of measles than unvaccinated pupils. Vaccine effectiveness was 96% for two doses and 80% for one dose. Class size was not associated with the risk of measles. The commonest complication was ear infection, followed by diarrhoea, pneumonia and convulsions.</p>
    </sec>
    <sec>
      <title>Discussion</title>
      <p>Two vaccine doses protected pupils against measles better than one dose. Schools with low vaccine coverage had the most measles cases. Earlier research elsewhere showed that vitamin A lowers deaths from measles. We could not tell whether measles also spread on school buses.</p>
    </sec>
  </body>
</article>
