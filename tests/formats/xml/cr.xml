<!DOCTYPE Channel SYSTEM 'HistFactorySchema.dtd'>
<Channel Name="CR" InputFile="input.root" HistoPath="cr/">
  <Data HistoName="data"/>
  <StatErrorConfig RelErrorThreshold="0.01" ConstraintType="Gaussian"/>
  <Sample Name="top" HistoName="top">
    <StatError Activate="True"/>
    <NormFactor Name="transfer" Val="1" Low="0" High="5"/>
  </Sample>
  <Sample Name="multijet" HistoName="flat" NormalizeByTheory="False">
    <ShapeFactor Name="multijet"/>
  </Sample>
</Channel>
