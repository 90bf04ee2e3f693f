<?xml version="1.0" encoding="UTF-8"?>
<!-- FICTIONAL. Written for the demo: the study, its places and its figures are invented. -->
<article article-type="research-article" xmlns:xlink="http://www.w3.org/1999/xlink">
  <front>
    <journal-meta><journal-title-group><journal-title>Fictional sample articles</journal-title></journal-title-group></journal-meta>
    <article-meta>
      <title-group><article-title>[Fictional] Treated bed nets and malaria in the children of the Oru valley</article-title></title-group>
    </article-meta>
  </front>
  <body>
    <sec>
      <title>Introduction</title>
      <p>Malaria is a parasitic disease that is carried by night-biting Anopheles mosquitoes. We measured how well treated bed nets protect children in the Oru valley.</p>
    </sec>
    <sec>
      <title>Methods</title>
      <p>We followed 900 children for one year and tested each child for malaria every month. Nurses inspected the bed nets at each visit.</p>
    </sec>
    <sec>
      <title>Results</title>
      <p>Malaria infected 9% of children who slept under an intact treated net, 22% of those under a torn net and 31% of those with no net. Infections peaked in May in the lowland villages, in July in the lakeside villages and in September in the highland villages.</p>
      <p>Children under an intact treated net had less than a third of the malaria risk of children with no net. Nets that were more than three years old were usually torn. Boys and girls had the same risk of malaria. Severe anaemia was found in 12% of infected children and in 2% of uninfected children.</p>
    </sec>
    <sec>
      <title>Discussion</title>
      <p>Intact treated nets greatly lowered the risk of malaria in children. Torn nets gave children much less protection against malaria than intact nets. Other trials have reported that indoor spraying reduces deaths from malaria. Future work should test whether mosquitoes in the valley are resistant to insecticide.</p>
    </sec>
  </body>
</article>
