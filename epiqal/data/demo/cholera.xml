<?xml version="1.0" encoding="UTF-8"?>
<!-- FICTIONAL. Written for the demo: the study, its places and its figures are invented. -->
<article article-type="research-article" xmlns:xlink="http://www.w3.org/1999/xlink">
  <front>
    <journal-meta><journal-title-group><journal-title>Fictional sample articles</journal-title></journal-title-group></journal-meta>
    <article-meta>
      <title-group><article-title>[Fictional] A cholera outbreak after flooding in Port Marrow</article-title></title-group>
    </article-meta>
  </front>
  <body>
    <sec>
      <title>Introduction</title>
      <p>Cholera is an acute diarrhoeal infection that spreads through contaminated water and food. We investigated an outbreak that followed the March floods in Port Marrow.</p>
    </sec>
    <sec>
      <title>Methods</title>
      <p>Field teams visited every household in the town and asked about illness and drinking water. Stool samples were cultured at the district hospital.</p>
    </sec>
    <sec>
      <title>Results</title>
      <p>The attack rate was 14% in Harbour ward, 6% in Mill ward, 3% in Market ward and 1% in Hill ward. Most households in Harbour ward drew water from shallow wells, while Mill ward relied on river water, Market ward on tanker trucks and Hill ward on piped water.</p>
      <p>People who drank from shallow wells had five times the risk of cholera of people who drank piped water. Vibrio cholerae was grown from most samples of shallow well water and from no sample of piped water. Eating street food was not associated with cholera. New cases fell from 40 a week to 4 a week after the wells were chlorinated.</p>
    </sec>
    <sec>
      <title>Discussion</title>
      <p>Contaminated shallow wells were the main source of this cholera outbreak. Chlorinating the wells was followed by a sharp fall in new cases. Previous studies in other countries found that oral vaccines shorten cholera outbreaks. Mild cases may have been missed because we relied on what households reported.</p>
    </sec>
  </body>
</article>
